//! The table reference comes from the column declarations.

use std::fmt::Write;
use std::fs;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tables.md");
const MARKER: &str =
    "<!-- Generated from here on: CESSY_UPDATE_DOCS=1 cargo test --test docs -->\n";

#[test]
fn the_table_reference_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let mut expected = page.split_inclusive(MARKER).next().unwrap().to_owned();
    for table in cessy::Simulation::default().graph().unwrap().0.tables() {
        writeln!(expected, "\n## `{}`\n\n{}\n", table.name, table.doc).unwrap();
        expected += "| column | type | unit | meaning |\n|---|---|---|---|\n";
        for column in table.columns() {
            let (name, element) = (column.name, column.element.name());
            writeln!(expected, "| `{name}` | {element} | {} | {} |", column.unit, column.doc)
                .unwrap();
        }
    }
    if std::env::var_os("CESSY_UPDATE_DOCS").is_some() {
        fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "docs/tables.md is stale; it says how to update it");
    }
}
