//! Holds the rules of `docs/architecture.md` on what may import what.

use std::{fs, path::Path};

const SERVICES: &[&str] = &["intake", "projector", "approver", "review", "drafter", "notifier", "sender"];

fn assert_absent(folder: &Path, forbidden: &[String]) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            assert_absent(&path, forbidden);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap().replace("crate::common::domain", "");
            let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            let found: Vec<&String> = forbidden.iter().filter(|word| code.contains(word.as_str())).collect();
            assert!(found.is_empty(), "{} uses {found:?}", path.display());
        }
    }
}

#[test]
fn services_import_only_common_and_the_domain_is_pure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("services");
    for folder in SERVICES.iter().chain(&["common"]) {
        let others = SERVICES.iter().chain(&["cli", "{"]).filter(|name| *name != folder);
        let forbidden: Vec<String> =
            others.map(|name| format!("crate::{name}")).chain(["super::super".into()]).collect();
        assert_absent(&root.join(folder), &forbidden);
    }
    let impure =
        ["crate::", "async ", "tokio", "sqlx", "std::fs", "std::io", "std::env", "::now", "new_v4", "rand::"];
    assert_absent(&root.join("common/domain"), &impure.map(str::to_owned));
}
