//! A task folder for judging in. Nothing is ever run in it.

use agw::common::dirs::Dirs;
use agw::guard::event::Event;
use agw::guard::judge::judge;
use agw::guard::place::Place;
use agw::guard::policy::{Base, Policy};

thread_local! {
    static STAGE: (tempfile::TempDir, Place, Policy) = {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let (home, task) = (folder.path().to_owned(), folder.path().join("task"));
        std::fs::create_dir_all(task.join("_scratch")).expect("a task folder");
        std::os::unix::fs::symlink("..", task.join("up")).expect("a link");
        let dirs = Dirs { config: home.join("config"), state: home.join("state"), cache: home.join("cache"), home };
        (folder, Place::new(&dirs, &task, None).expect("a place"), Policy::builtin(Base::Fix).expect("a policy"))
    };
}

pub fn judge_in_task(event: Event) {
    STAGE.with(|(_, place, policy)| judge(&Event { cwd: place.task.clone(), ..event }, policy, place));
}
