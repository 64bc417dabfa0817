//! The owner's clone `demo`, its remote, and a colleague who opens requests there.

use std::path::PathBuf;

use super::{Sandbox, write};

pub struct Demo {
    pub sandbox: Sandbox,
    /// Bare, with `main` and request 9.
    pub origin: PathBuf,
    /// `~/workspace/demo`, on `main`, with a branch `local-only`.
    pub clone: PathBuf,
    /// The colleague's clone, outside the home folder.
    pub theirs: PathBuf,
}

impl std::ops::Deref for Demo {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl std::ops::DerefMut for Demo {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Demo {
    pub fn new() -> Self {
        Self::inside(Sandbox::new())
    }

    pub fn inside(sandbox: Sandbox) -> Self {
        let (origin, theirs) = (sandbox.root.join("origin.git"), sandbox.root.join("theirs"));
        write(theirs.join("README.md"), "# demo\n");
        write(theirs.join("CLAUDE.md"), "Indent with four spaces.\n");
        write(theirs.join("src/lib.rs"), "pub fn one() -> u8 { 1 }\n");
        sandbox.sh(
            &theirs,
            r#"git init -q -b main; git config user.name Colleague; git config user.email c@example.com
            git add -A; git commit -qm Start
            git clone -q --bare . ../origin.git; git remote add origin ../origin.git
            git clone -q ../origin.git "$HOME/workspace/demo"; cd "$HOME/workspace/demo"
            git branch local-only "$(git commit-tree -p HEAD -m 'Not pushed' 'HEAD^{tree}')""#,
        );
        let demo = Self { clone: sandbox.workspace.join("demo"), sandbox, origin, theirs };
        demo.push_request(9, &[("src/two.rs", "pub fn two() -> u8 { 3 }\n")]);
        demo
    }

    /// The colleague adds a commit to a request, which starts from `main`. Returns its head.
    pub fn push_request(&self, number: u64, files: &[(&str, &str)]) -> String {
        let switch =
            format!("git switch -q request-{number} || git switch -qc request-{number} main");
        self.sh(&self.theirs, &switch);
        let head = self.commit(&self.theirs, "Change something", files);
        self.publish_request(number);
        head
    }

    /// Force-pushes what the colleague has checked out, to GitLab's ref for the request.
    pub fn publish_request(&self, number: u64) {
        let refspec = format!("+HEAD:refs/merge-requests/{number}/head");
        self.git(&self.theirs, &["push", "-q", "origin", &refspec]);
    }

    /// The colleague adds a commit to `main`. Returns it.
    pub fn push_main(&self, files: &[(&str, &str)]) -> String {
        self.git(&self.theirs, &["switch", "-q", "main"]);
        let tip = self.commit(&self.theirs, "Move main", files);
        self.git(&self.theirs, &["push", "-q", "origin", "main"]);
        tip
    }

    /// All of the owner's that agw must leave alone: the remote's refs, and the clone's own
    /// refs, stash, config and files.
    pub fn owners_state(&self) -> String {
        let clone = "git for-each-ref | grep -v -e refs/agw/ -e refs/heads/agw/
            git stash list; cat .git/config .git/HEAD; ls .git/hooks; git status --porcelain";
        self.git(&self.origin, &["for-each-ref"]) + "\n" + &self.sh(&self.clone, clone)
    }
}
