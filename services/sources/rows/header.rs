//! Finds a CSV file's delimiter and header from its first rows.

use std::io::Read;

use csv::ByteRecord;

use super::lines::Lines;

const DELIMITERS: [u8; 4] = *b"|\t;,";
pub(super) const ROWS_EXAMINED: usize = 50;

pub(super) struct CsvLayout {
    pub delimiter: u8,
    /// The header's place among the records. Blank lines are not records.
    pub header_index: usize,
}

pub(super) fn reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input)
}

/// Finds the delimiter and the header, or returns `None` for an empty file.
pub(super) fn find(sample: &[u8]) -> Option<CsvLayout> {
    let candidates = DELIMITERS.into_iter().filter_map(|delimiter| {
        let records: Vec<ByteRecord> = reader(Lines::new(sample, delimiter), delimiter)
            .byte_records()
            .take(ROWS_EXAMINED)
            .flatten()
            .collect();
        let header_index = header_index(&records)?;
        let header = &records[header_index];
        let fitting = records[header_index..]
            .iter()
            .filter(|record| record.len() == header.len() && !is_blank(record))
            .count();
        let has_names = filled(header) > 1 && is_all_names(header);
        let fits_all = |rows: &[ByteRecord]| fitting == rows.iter().filter(|row| !is_blank(row)).count();
        let (fits_every_row, fits_the_table) = (fits_all(&records), fits_all(&records[header_index..]));
        // The right delimiter splits the header, and splits the most rows in the same way. Commas in a column
        // of text can make more cells, but only by taking the real header for a title.
        let score = (has_names, has_names && fits_every_row, fitting * filled(header), fits_the_table);
        Some((score, CsvLayout { delimiter, header_index }))
    });
    candidates.max_by_key(|(score, _)| *score).map(|(_, layout)| layout)
}

/// Finds the first row that is about as full as the table's rows. This skips a title, which fills only a cell
/// or two.
pub(super) fn header_index(records: &[ByteRecord]) -> Option<usize> {
    let mut counts: Vec<usize> = records.iter().map(filled).filter(|count| *count > 0).collect();
    counts.sort_unstable();
    let (usual, most) = (*counts.get(counts.len() / 2)?, counts[counts.len() * 9 / 10]);
    let is_full = |record: &ByteRecord| {
        // An index column has no name.
        let unnamed = usize::from(record[0].trim_ascii().is_empty());
        !is_blank(record) && filled(record) + unnamed >= usual && filled(record) * 2 > most
    };
    records.iter().position(is_full)
}

fn filled(record: &ByteRecord) -> usize {
    record.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

pub(super) fn is_blank(record: &ByteRecord) -> bool {
    filled(record) == 0
}

/// Whether the record looks like a header. A row of values mostly has a number, a date or an address, and a
/// header has none.
fn is_all_names(record: &ByteRecord) -> bool {
    let is_name = |cell: &[u8]| {
        cell.is_empty()
            || (cell.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
                && !cell.contains(&b'@'))
    };
    record.iter().map(<[u8]>::trim_ascii).all(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_a_column_of_text_do_not_make_the_header_a_title() {
        for (file, header_index) in [
            ("name;colours\nAnn;red, green, blue, grey\nBo;one, two, three, four\n", 0),
            ("Open invoices, March\nname;total\nAnn;1,50\nBo;2,00\n", 1),
        ] {
            let layout = find(file.as_bytes()).unwrap();
            assert_eq!((layout.delimiter, layout.header_index), (b';', header_index), "{file}");
        }
    }
}
