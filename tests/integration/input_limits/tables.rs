//! Workbooks and files of rows.

use super::{
    archive::{Part, zip},
    *,
};

const MIB: usize = 1024 * 1024;
const ANY_ROW: &str = "[[sources.s.rules]]\nkind = 'k'\nentity = 'e'\nversion = '1'\nbody = 'b'";
const ONE_ROW: Result<&str, &str> = Ok("1 row:");
const TWO_CELLS: &str = "<row r='1'><c r='A1'><v>1</v></c></row><row r='2'><c r='A2'><v>2</v></c></row>";
const LINKS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

async fn map(file: impl AsRef<[u8]>, flags: &[&str], expected: Result<&str, &str>) {
    require_cap();
    let arguments = [&["map", "--summary", "file"], flags].concat();
    assert_ends_with(offline(ANY_ROW, &[("file", file.as_ref())], &arguments).await, expected);
}

/// Each of its `sheets` is the one part with these rows.
fn xlsx(sheets: usize, rows: Part<'_>, more: &[(&str, Part<'_>)]) -> Vec<u8> {
    let link = |kind: &str, target: &str| {
        format!(
            "<Relationships><Relationship Id='a' Type='{LINKS}/{kind}' Target='{target}'/></Relationships>"
        )
    };
    let (root, links) = (link("officeDocument", "xl/workbook.xml"), link("worksheet", "worksheets/s.xml"));
    let start = ("<worksheet><dimension ref='A1:XFD1048576'/><sheetData>", 1);
    let sheet = [&[start], rows, &[("</sheetData></worksheet>", 1)]].concat();
    let list =
        [("<workbook><sheets>", 1), ("<sheet name='s' r:id='a'/>", sheets), ("</sheets></workbook>", 1)];
    let parts: [(&str, Part<'_>); 4] = [
        ("_rels/.rels", &[(&root, 1)]),
        ("xl/_rels/workbook.xml.rels", &[(&links, 1)]),
        ("xl/workbook.xml", &list),
        ("xl/worksheets/s.xml", &sheet),
    ];
    zip(&[&parts[..], more].concat())
}

fn xlsx_with(name: &str, part: Part<'_>) -> Vec<u8> {
    xlsx(1, &[(TWO_CELLS, 1)], &[(name, part)])
}

fn ods(tables: Part<'_>) -> Vec<u8> {
    let (start, end) = ("<document-content><spreadsheet>", "</spreadsheet></document-content>");
    zip(&[("content.xml", &[&[(start, 1)], tables, &[(end, 1)]].concat())])
}

fn ods_row(rows: usize, columns: usize, text: &str) -> String {
    let cell = format!("<table-cell table:number-columns-repeated='{columns}'><p>{text}</p></table-cell>");
    format!("<table-row table:number-rows-repeated='{rows}'>{cell}</table-row>")
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn a_workbooks_size() {
    let comment = format!("<!--{}-->", "x".repeat(MIB - 7));
    map(xlsx_with("padding.xml", &[(&comment, 255)]), &[], ONE_ROW).await;
    map(xlsx_with("padding.xml", &[(&comment, 3000)]), &[], Err("limit of 256 MiB")).await;
    map([b"PK\x03\x04".to_vec(), vec![0; 600 * MIB]].concat(), &[], Err("limit of 64 MiB")).await;
    for (count, expected) in [(9990, ONE_ROW), (60_000, Err("limit of 10000 parts"))] {
        let names = Vec::from_iter((0..count).map(|number| number.to_string()));
        let parts = Vec::from_iter(names.iter().map(|name| (name.as_str(), &[][..])));
        map(xlsx(1, &[(TWO_CELLS, 1)], &parts), &[], expected).await;
    }
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn a_workbooks_shared_texts() {
    for (count, expected) in [(3_999_999, ONE_ROW), (12_000_000, Err("limit of 4000000 different texts"))] {
        let texts = [("<sst uniqueCount='4000000000'>", 1), ("<si/>", count), ("</sst>", 1)];
        map(xlsx_with("xl/sharedStrings.xml", &texts), &[], expected).await;
    }
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn a_workbooks_markup() {
    for (font, count, expected) in [
        (1000, 199_000, ONE_ROW),
        (1, 4_000_000, Err("limit of 200000 styles")),
        (MIB, 199_000, Err("font or number format")),
    ] {
        let font = format!("<styleSheet><fonts><font><name val='{}'/></font></fonts>", "f".repeat(font));
        let styles = [
            (font.as_str(), 1),
            ("<cellXfs>", 1),
            ("<xf fontId='0'/>", count),
            ("</cellXfs></styleSheet>", 1),
        ];
        map(xlsx_with("xl/styles.xml", &styles), &[], expected).await;
    }
    map(xlsx(900, &[("<row/>", 1_000_000)], &[]), &[], Err("two sheets are stored in one place")).await;
    map(xlsx(1, &[("<a>", 10_000_000)], &[]), &[], Err("limit of 256 levels")).await;
    map(ods(&[("<table/>", 1000)]), &[], Ok("0 rows")).await;
    map(ods(&[("<table/>", 4_000_000)]), &[], Err("limit of 1000 sheets")).await;
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn a_workbooks_cells() {
    let run = format!("<r><t>{}</t></r>", "x".repeat(MIB));
    for (text, expected) in [
        (&[(run.as_str(), 7)][..], Ok("2 rows")),
        (&[(run.as_str(), 100)][..], Err("a row is over the limit")),
        (&[("<t>", 1), ("x", 250 * MIB), ("</t>", 1)][..], Err("a text or tag over the limit")),
    ] {
        let start = [(TWO_CELLS, 1), ("<row r='3'><c r='A3' t='inlineStr'><is>", 1)];
        map(xlsx(1, &[&start[..], text, &[("</is></c></row>", 1)]].concat(), &[]), &[], expected).await;
    }
    for (rows, expected) in [
        ([ods_row(1, 1, "name"), ods_row(998, 1, "x"), ods_row(1, 10_000, "x")], Ok("999 rows")),
        ([ods_row(1, 1, "name"), ods_row(1, 1, "x"), ods_row(1 << 40, 16_000, "x")], Err("10000000 cells")),
        ([ods_row(1, 1, &"h".repeat(MIB)), ods_row(1, 1, "x"), ods_row(1 << 20, 1, "x")], Err("the header")),
    ] {
        map(ods(&[("<table>", 1), (&rows.concat(), 1), ("</table>", 1)]), &[], expected).await;
    }
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn rows_and_headers() {
    let header = |columns: usize| Vec::from_iter((0..columns).map(|number| format!("c{number}"))).join(",");
    map(format!("{0}\n{1}\n", header(16_384), header(16_384).to_uppercase() + "x"), &[], ONE_ROW).await;
    map(format!("a,b\n{}\n", "1,".repeat(4_000_000)), &[], Err("limit of 16384 columns")).await;
    map(format!("{}\nx\n", "h".repeat(255 * 1024)), &[], ONE_ROW).await;
    map("h".repeat(4 * MIB) + &"\nx".repeat(100_000), &[], Err("the header is over the limit")).await;
    map(format!("{{\"a\": [{}0]}}", "0,".repeat(4_000_000)), &[], ONE_ROW).await;
    map(format!("{{\"a\": \"{}\"}}", "x".repeat(100 * MIB)), &[], Err("the row is over the limit")).await;
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn groups() {
    let row = format!("a,{}\n", "x".repeat(100_000));
    let by_key = ["--group-by", "key"];
    map(format!("key,text\n{}", row.repeat(80)), &by_key, ONE_ROW).await;
    map(format!("key,text\n{}", row.repeat(2000)), &by_key, Err("group is over the limit")).await;
    let rows = String::from_iter((0..3_000_000).map(|key| format!("{{\"key\":{key}}}\n")));
    map(rows, &by_key, Err("limit of 1000000 rows")).await;
}
