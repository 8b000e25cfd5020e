//! Making output appear whole or not at all.

use crate::error::Context;
use crate::{Error, Result};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// The subfolder of the hidden one that replaced files pass through.
const EARLIER: &str = "earlier";

/// Output in the making. Files grow in a hidden folder, which is removed unless it is committed.
pub struct OutputFolder {
    path: PathBuf,
    staging: TempDir,
    names: Vec<String>,
    overwrite: bool,
}

impl OutputFolder {
    /// Prepares to write into `path`, which may exist.
    ///
    /// `names` are all the files that such output can consist of. They are an error unless
    /// `overwrite` is set, and then none of the old ones survives a commit. Other files are never
    /// touched. List first the file that marks the output as complete.
    pub fn create(path: &Path, names: Vec<String>, overwrite: bool) -> Result<Self> {
        check_existing(path, &names, overwrite)?;
        let path = std::path::absolute(path).writing(path)?;
        // Staging beside the destination keeps it on one file system, where renames are atomic.
        let beside = path.parent().filter(|_| path.symlink_metadata().is_err()).unwrap_or(&path);
        fs::create_dir_all(beside).writing(&path)?;
        let staging = tempfile::Builder::new().prefix(".cessy-partial-").tempdir_in(beside);
        Ok(Self { staging: staging.writing(&path)?, path, names, overwrite })
    }

    /// Creates one of the files, and gives the path that it will have.
    pub fn create_file(&self, name: &str) -> Result<(fs::File, PathBuf)> {
        assert!(self.names.iter().any(|known| known == name), "{name} was not announced");
        let path = self.path.join(name);
        Ok((fs::File::create(self.staging.path().join(name)).writing(&path)?, path))
    }

    /// Puts the files in place. A new folder appears in one step. In an existing one the marker
    /// goes first and returns last, so old and new files never pass as one result.
    pub fn commit(mut self) -> Result<()> {
        if !self.path.exists() {
            fs::rename(self.staging.path(), &self.path).writing(&self.path)?;
            self.staging.disable_cleanup(true);
            return Ok(());
        }
        check_existing(&self.path, &self.names, self.overwrite)?;
        // Deleting a large file takes a while, so the old ones only move aside until the new are in.
        let earlier = self.staging.path().join(EARLIER);
        fs::create_dir(&earlier).writing(&self.path)?;
        self.staging.disable_cleanup(true);
        for name in &self.names {
            let old = self.path.join(name);
            if old.symlink_metadata().is_ok() {
                fs::rename(&old, earlier.join(name)).writing(&old)?;
            }
        }
        for name in self.names.iter().rev() {
            let staged = self.staging.path().join(name);
            if staged.exists() {
                fs::rename(staged, self.path.join(name)).writing(&self.path.join(name))?;
            }
        }
        self.staging.close().writing(&self.path)
    }

    /// Commits unfinished output, and says where it is. If it would replace an earlier result, it becomes
    /// a new subfolder instead.
    pub fn commit_unfinished(mut self) -> Result<PathBuf> {
        if check_existing(&self.path, &self.names, false).is_err() {
            let free = (1..).map(|number| self.path.join(format!("interrupted-{number}")));
            self.path = { free }.find(|path| !path.exists()).expect("the numbers do not end");
        }
        let path = self.path.clone();
        self.commit().map(|()| path)
    }
}

/// The paths of all that `folder` holds, in no order.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    folder.read_dir().reading(folder)?.map(|entry| Ok(entry.reading(folder)?.path())).collect()
}

fn check_existing(folder: &Path, names: &[String], overwrite: bool) -> Result<()> {
    for path in names.iter().map(|name| folder.join(name)) {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                return Err("it is a directory, which is never replaced; remove it or choose another output").writing(&path);
            }
            Ok(_) if !overwrite => return Err(Error::Exists { path }),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).writing(folder),
            _ => {}
        }
    }
    Ok(())
}
