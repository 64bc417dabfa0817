//! What to tell an agent about each thing that it may not do.

use crate::guard::effects::{Cause, Refusal, Wording, refusal};
use crate::guard::policy::Action;

pub fn refuse(action: Action, own: &Wording) -> Refusal {
    let (why, advice) = match action {
        Action::Read | Action::ForgeRead => (
            "this policy does not let it read from the forge",
            "Use the files in `_scratch/context/`.",
        ),
        Action::Build => (
            "it may run the project's code or change its files, which this policy does not allow",
            "Read the code instead, and say in the briefing what you could not run.",
        ),
        Action::Commit => (
            "it changes the worktree, which this policy does not allow",
            "Suggest the change in a draft in `_scratch/drafts/`.",
        ),
        Action::SharedGit => (
            "it changes branches, the stash or settings that the user's clone shares",
            "Stay on the task's branch. To set work aside, commit it or save `git diff` in `_scratch/`.",
        ),
        Action::Push => (
            "the user must confirm a push",
            "Commit your work, then write a draft with `kind: push` in `_scratch/drafts/`.",
        ),
        Action::ForgeWrite => (
            "it may write to the forge, which the user must confirm",
            "Write a draft in `_scratch/drafts/` with what you want to post.",
        ),
        Action::Send => (
            "it uses the network",
            "Work from the files here. What is meant for others goes in a draft.",
        ),
        Action::Publish => {
            ("it publishes or deploys", "Leave that to the user, and say so in the briefing.")
        }
        Action::Inline | Action::Code => (
            "it runs code that is not in a file",
            "Put the code in a file under `_scratch/`, where the user can read it. A fix run may then run that file.",
        ),
        Action::Local => (
            "this policy does not let it use the run's servers and processes",
            "Run the project's tests instead, and say in the briefing what you could not try.",
        ),
        Action::Secret => ("it may reveal a credential", "Do the work without it."),
        Action::System => (
            "it can change things outside the task",
            "Say in the briefing what the user should do.",
        ),
        Action::LoseScratch => (
            "it would delete `_scratch/`, with the notes and drafts",
            "Use `git clean -fd`, or `git clean -fdx -e _scratch`.",
        ),
    };
    let (why, advice) =
        (own.why.as_deref().unwrap_or(why), own.advice.as_deref().unwrap_or(advice));
    let refused = Refusal { cause: Cause::Forbidden(action), ..refusal(why, advice) };
    match action {
        Action::LoseScratch => refused,
        _ => refused.with_setting("allow", &action.to_string()),
    }
}
