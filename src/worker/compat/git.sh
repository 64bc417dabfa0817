#!/bin/sh
# The `git` that hooks find first. Hooks written for a plain checkout switch branches and commit.
# Where that is already done in the task's worktree, those steps succeed and do nothing.

in_worktree() {
    [ "$("$AGW_GIT" rev-parse --show-toplevel 2>/dev/null)" = "$AGW_WORKTREE" ]
}

words=
for word do
    case $word in -q | --quiet) ;; *) words="$words $word" ;; esac
done

case ${words# } in
"commit --amend"* | "commit --allow-empty "*) ;;
commit | "commit "*)
    if in_worktree && [ -z "$("$AGW_GIT" status --porcelain --untracked-files=normal)" ] &&
        [ -n "$("$AGW_GIT" rev-list -1 "$AGW_BASE..HEAD")" ]; then
        echo "agw: the work is already committed"
        exit 0
    fi
    ;;
"checkout -"[bB]" $AGW_BRANCH" | "checkout -"[bB]" $AGW_BRANCH "* | \
    "switch -"[cC]" $AGW_BRANCH" | "switch -"[cC]" $AGW_BRANCH "* | \
    "checkout $AGW_TARGET" | "switch $AGW_TARGET" | \
    "switch --create $AGW_BRANCH" | "switch --create $AGW_BRANCH "* | \
    pull | "pull --ff-only" | "pull --rebase" | "pull origin $AGW_TARGET")
    if [ -n "$AGW_STAYS_ON_BRANCH" ] && in_worktree &&
        [ "$("$AGW_GIT" branch --show-current)" = "$AGW_BRANCH" ]; then
        echo "agw: staying on $AGW_BRANCH, which was cut from the fetched $AGW_TARGET"
        exit 0
    fi
    ;;
esac
exec "$AGW_GIT" "$@"
