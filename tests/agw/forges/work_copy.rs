//! A colleague's checkout, from which tests put commits on a forge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// git with none of this machine's settings.
pub fn git_command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args(["-c", "user.name=Colleague", "-c", "user.email=colleague@example.invalid"]);
    git
}

pub fn git(folder: &Path, args: &[&str]) -> String {
    let output = git_command(folder).args(args).output().expect("git is installed");
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

pub struct WorkCopy {
    pub folder: PathBuf,
}

impl WorkCopy {
    /// Fills the empty repository at `url` with a `main` that holds `README.md`.
    pub fn start(folder: PathBuf, url: &str) -> Self {
        fs::create_dir_all(&folder).unwrap();
        git(&folder, &["init", "-q", "-b", "main"]);
        git(&folder, &["remote", "add", "origin", url]);
        let copy = Self { folder };
        copy.commit(&[("README.md", "# Demo\n")]);
        copy.push("main");
        copy
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.folder, args)
    }

    /// Commits the files on a branch, which starts from `main` if it is new, and pushes it.
    pub fn push_files(&self, branch: &str, files: &[(&str, &str)]) -> String {
        if self.git(&["branch", "--list", branch]).is_empty() {
            self.git(&["branch", branch, "main"]);
        }
        self.git(&["checkout", "-q", branch]);
        self.commit(files);
        self.push(branch)
    }

    /// Moves `main` on by an unrelated commit and rebases the branch onto it.
    pub fn rebase(&self, branch: &str) -> String {
        let tip = self.git(&["rev-parse", "main"]);
        self.push_files("main", &[("unrelated.txt", &tip)]);
        self.git(&["rebase", "-q", "main", branch]);
        self.push(branch)
    }

    /// Returns the commit.
    pub fn push(&self, branch: &str) -> String {
        self.git(&["push", "-q", "--force", "origin", branch]);
        self.git(&["rev-parse", branch])
    }

    fn commit(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            let path = self.folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", &format!("Change {}", files[0].0)]);
    }
}
