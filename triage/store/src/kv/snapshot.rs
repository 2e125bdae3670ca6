//! Every record at one moment, as a file with a line of JSON for each: `["key", "value"]`.

use crate::error::{At, Error};
use crate::records::decode;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

/// Fills a file that exists, and returns the number of records. Nobody may write meanwhile.
pub fn save(db: &sled::Db, path: &Path) -> Result<u64, Error> {
    let file = File::options().write(true).truncate(true).open(path);
    let mut out = BufWriter::new(file.at(path)?);
    let mut count = 0;
    for entry in db.iter() {
        let (key, value) = entry?;
        let pair = [&key, &value].map(|bytes| String::from_utf8_lossy(bytes));
        let written = serde_json::to_writer(&mut out, &pair).map_err(io::Error::from);
        written.and_then(|()| out.write_all(b"\n")).at(path)?;
        count += 1;
    }
    out.flush().at(path).map(|()| count)
}

pub fn entries(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(String, String), Error>>, Error> {
    let lines = BufReader::new(File::open(path).at(path)?).split(b'\n');
    Ok(lines.map(move |line| decode("a record", &line.at(path)?)))
}

/// Makes a database of a snapshot, and returns the number of records.
pub fn load(path: &Path, database: &Path) -> Result<u64, Error> {
    let db = super::database::config(database).open()?;
    let mut count = 0;
    for entry in entries(path)? {
        let (key, value) = entry?;
        db.insert(key, value.as_str())?;
        count += 1;
    }
    db.flush()?;
    Ok(count)
}
