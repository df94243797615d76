#[path = "../services/sources/rows/mod.rs"]
pub mod rows;
#[path = "../services/sources/signature.rs"]
pub mod signature;

pub mod mapping {
    pub const ROWS: &str = "rows";
}
