//! Rewriting comparisons changes nothing but how a text compares with a number.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use minijinja::Environment;
use serde_json::{Value, json};

use super::pick;
use crate::config::template::{Json, Template, Variables};

/// Text outside of tags, much of which looks like code.
const PROSE: &[&str] = &[
    "a == b ",
    "it's 1 < 2 ",
    "\"x in y ",
    "}} ",
    "100%} ",
    "for ",
    "é",
    "{# it's {{ 1 #}",
    "{#- {% if a == 1 -#}",
    "{% raw %}{{ a == 1 }}{% endraw %}",
    "{%- raw -%} endraw {{ a > 1 {%- endraw %}",
];
const WORDS: &[&str] = &["word", "'a == b'", "\"it's }}\"", "'%} in'", "'\\' > 1'", "word | upper", "row.in"];
const NUMBERS: &[&str] = &["0", "2", "7", "-1", "n", "row.n", "row['n']", "list[0]", "list | length"];
/// Our engine is given these as text, as a spreadsheet has them.
const CELLS: &[&str] = &["cell", "row.cell", "row['cell']", "cells[1]", "cells | first"];
const ORDERS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];

pub fn check(input: &[u8]) -> Result<()> {
    match input.split_first() {
        Some((b'#', choices)) => {
            a_written_template_renders_as_in_plain_jinja(&mut Unstructured::new(choices))?
        }
        Some((b'"', text)) => text_is_never_taken_for_code(&String::from_utf8_lossy(text)),
        _ => _ = Template::compile(&String::from_utf8_lossy(input)),
    }
    Ok(())
}

fn a_written_template_renders_as_in_plain_jinja(choices: &mut Unstructured) -> Result<()> {
    let source = (0..choices.int_in_range(1..=3)?).map(|_| part(choices)).collect::<Result<String>>()?;
    renders_as_in_plain_jinja(&source);
    Ok(())
}

fn text_is_never_taken_for_code(text: &str) {
    let is_verbatim = |source: &String| {
        let rendered = Environment::new().render_str(source, ());
        rendered.is_ok_and(|rendered| [format!("<{text}>"), "<>".to_owned()].contains(&rendered))
    };
    let literal = text.replace('\\', "\\\\").replace('\'', "\\'");
    let forms = [
        Some(format!("<{{{{ '{literal}' }}}}>")),
        Some(format!("<{{# {text} #}}>")).filter(|_| !text.contains("#}")),
        Some(format!("<{{% raw %}}{text}{{% endraw %}}>")),
        Some(format!("<{text}>")).filter(|_| !text.contains("{{") && !text.contains("{%")),
    ];
    for form in forms.into_iter().flatten().filter(is_verbatim) {
        renders_as_in_plain_jinja(&format!("{form} a == b {{{{ 1 if cell == 7 else 0 }}}}"));
    }
}

fn renders_as_in_plain_jinja(source: &str) {
    let with_numbers = minijinja::value::Serde(data(|cell| cell.into()));
    let expected = Environment::new().render_str(source, with_numbers);
    let expected = expected.unwrap_or_else(|error| panic!("{source:?} is no template: {error}"));

    let with_text = Json::of(&data(|cell| cell.to_string().into()));
    let fields = with_text.fields().iter();
    let variables = fields.fold(Variables::default(), |all, (name, value)| all.with(name, value.clone()));
    let template = Template::compile(source).unwrap_or_else(|error| panic!("{source:?}: {error}"));
    assert_eq!(template.text(&variables), Ok(expected), "{source:?}");
}

fn data(cell: fn(u8) -> Value) -> Value {
    json!({
        "n": 7, "word": "seven", "list": [2, 7], "cell": cell(7), "cells": [cell(2), cell(10)],
        "row": {"n": 2, "in": "x", "cell": cell(0), "note": null},
    })
}

fn part(choices: &mut Unstructured) -> Result<String> {
    let (trim, space) = (pick(choices, &["", "-", "+"])?, pick(choices, &[" ", "\n"])?);
    let test = condition(choices, 2)?;
    Ok(match choices.int_in_range(0..=6)? {
        0 | 1 => pick(choices, PROSE)?.to_owned(),
        2 => format!("{{%{trim} if {test}{space}{trim}%}} yes {{% else %}} no {{% endif %}}"),
        3 => format!("{{{{ 'yes' if {test} else 'no'{space}{trim}}}}}"),
        4 => format!("{{% for n in list if {test}{space}{trim}%}}{{{{ n }}}}{{% endfor %}}"),
        5 => format!("{{% set holds = {test}{space}{trim}%}}{{{{ 1 if holds else 0 }}}}"),
        _ => format!("{{{{ 1 if {{'a': {{'b': {test}}}}}.a.b and {} else 0 }}}}", condition(choices, 1)?),
    })
}

fn condition(choices: &mut Unstructured, depth: u8) -> Result<String> {
    let (order, space) = (pick(choices, ORDERS)?, pick(choices, &[" ", "", "\n"])?);
    let compared = |one: &str, other: &str| format!("{one}{space}{order}{space}{other}");
    let (is_in, equals) = (pick(choices, &["in", "not in"])?, pick(choices, &ORDERS[..2])?);
    let (literal, cell) = (pick(choices, &NUMBERS[..4])?, pick(choices, CELLS)?);
    Ok(match choices.int_in_range(0..=if depth == 0 { 9 } else { 12 })? {
        0 => compared(&number(choices)?, &number(choices)?),
        1 => compared(cell, literal),
        2 => compared(literal, cell),
        3 => compared(pick(choices, WORDS)?, pick(choices, WORDS)?),
        4 => format!("{cell} {equals} {}", number(choices)?),
        5 => format!("{} {equals} {cell}", number(choices)?),
        6 => format!("{cell} {is_in} {}", pick(choices, &["list", "[0, 10]", "(2, n)", "list[1:]"])?),
        7 => format!("{} {equals} none", pick(choices, &["row.note", "word", "n"])?),
        8 => format!("{literal} < {cell} <= {}", pick(choices, &NUMBERS[..4])?),
        9 => format!("none {equals} {}", pick(choices, &["row.note", "word", "n + 1"])?),
        10 => format!("not {}", condition(choices, depth - 1)?),
        11 => format!("({})", condition(choices, depth - 1)?),
        _ => {
            let joint = pick(choices, &["and", "or"])?;
            format!("{} {joint} {}", condition(choices, depth - 1)?, condition(choices, depth - 1)?)
        }
    })
}

fn number(choices: &mut Unstructured) -> Result<String> {
    let (one, other) = (pick(choices, NUMBERS)?, pick(choices, NUMBERS)?);
    Ok(match pick(choices, &["", "+", "-", "*"])? {
        "" => one.to_owned(),
        operator => format!("{one} {operator} {other}"),
    })
}
