//! Running the command.

use arrow_array::RecordBatch;
use cessy::io::read_table;
use std::fs::File;
use std::process::Command;
use tempfile::TempDir;

/// A folder to run commands in, with five events in `data`.
pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        Self::simulating("--systems pixel")
    }

    pub fn simulating(options: &str) -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.ok(&format!("simulate --output data --events 5 --collisions 5 {options}"));
        shell
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cessy"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    /// Standard output, then standard error.
    #[track_caller]
    pub fn expect(&self, code: i32, arguments: &str) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(code), "cessy {arguments}\n{out}{err}");
        (out, err)
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.expect(0, arguments).0
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let (_, message) = self.expect(2, arguments);
        assert!(message.contains(cause), "{message}");
    }

    pub fn table(&self, name: &str) -> Vec<RecordBatch> {
        read_table(&self.path(name)).unwrap().map(Result::unwrap).collect()
    }

    pub fn whole_table(&self, name: &str) -> RecordBatch {
        let batches = self.table(name);
        arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap()
    }

    pub fn numbers(&self, table: &str, column: &str) -> Vec<u64> {
        let values =
            arrow_cast::cast(&self.whole_table(table)[column], &arrow_schema::DataType::UInt64);
        values.unwrap().to_data().buffer(0).to_vec()
    }

    /// Writes Parquet as another tool would, in small row groups.
    pub fn save(&self, name: &str, rows: &RecordBatch) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let properties = parquet::file::properties::WriterProperties::builder()
            .set_max_row_group_row_count(Some(1000))
            .set_compression(parquet::basic::Compression::SNAPPY);
        let file = File::create(self.path(name)).unwrap();
        let mut writer =
            parquet::arrow::ArrowWriter::try_new(file, rows.schema(), Some(properties.build()))
                .unwrap();
        writer.write(rows).unwrap();
        writer.close().unwrap();
    }

    pub fn columns(&self, name: &str) -> String {
        let schema = read_table(&self.path(name)).unwrap().schema();
        Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str())).join(",")
    }

    pub fn files(&self, folder: &str) -> String {
        let names = self.path(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        let mut names = Vec::from_iter(names.map(|name| name.into_string().unwrap()));
        names.sort();
        names.join(" ")
    }
}
