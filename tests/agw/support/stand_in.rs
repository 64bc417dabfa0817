//! A stand-in for `claude`, for tests that are not about the harness. It speaks the same
//! stream, and has neither guard nor sandbox.

use super::{Sandbox, write, write_script};

const PROGRAM: &str = r#"#!/bin/bash
here=$(dirname "$0")
case " $* " in
    " --version ") echo '2.1.358 (Claude Code)'; exit ;;
    *" auth status ") echo '{"loggedIn":true,"authMethod":"stand-in"}'; exit ;;
esac
PROMPT=$(cat); ARGS=$*; TASK=${PWD##*/}
export PROMPT ARGS TASK
printf '%s\n' "$TASK" >>"$here/runs"
printf '%s\n' "$PROMPT" >"$here/last-prompt"
for arg; do case $before in --*system-prompt-file) cat "$arg" ;; esac; before=$arg; done >"$here/last-system-prompt"
"$CLAUDE_CODE_SHELL_PREFIX" true
echo '{"type":"system","subtype":"hook_response","stdout":"agw-guard judges every tool call of this session."}'
echo '{"type":"system","subtype":"init","claude_code_version":"2.1.358","permissionMode":"dontAsk","session_id":"stand-in"}'
echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"work and draft"}}]}}'
said=$(bash -e "$here/agent.sh" 2>&1); status=$?
said=$(printf %s "$said" | tr -d '\000-\011\013-\037' | sed 's/[\\"]/\\&/g' | awk '{ printf "%s%s", s, $0; s = "\\n" }')
case $status in
    0) how='"is_error":false' ;;
    41) how='"is_error":true,"api_error_status":401' ;;
    42) how='"is_error":true,"api_error_status":429' ;;
    *) how='"is_error":true' ;;
esac
[ -z "$said" ] || printf '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n' "$said"
printf '{"type":"result",%s,"result":"%s","model_usage_since_last_result":{"m":{"costUSD":0.25}}}\n' "$how" "$said"
exit $status
"#;

/// In the place of bubblewrap and srt, so that an agent's script can play the owner and the test too.
const NO_SANDBOX: &str = "#!/bin/sh\nuntil [ \"$1\" = -- ]; do shift; done; shift; exec \"$@\"";

impl Sandbox {
    /// Each run executes this bash script in the task's folder, and costs $0.25. It gets `$TASK`,
    /// `$PROMPT` and `$ARGS`, and what it prints is the agent's last message. Exit 41 means logged
    /// out, 42 a usage limit, and any other but 0 a failure.
    pub fn use_stand_in(&self, script: &str) {
        write(self.bin.join("agent.sh"), script);
        write_script(self.bin.join("claude"), PROGRAM);
        ["bwrap", "srt"].iter().for_each(|name| write_script(self.bin.join(name), NO_SANDBOX));
    }

    /// The task of each run of the stand-in so far.
    pub fn stand_in_runs(&self) -> Vec<String> {
        let runs = std::fs::read_to_string(self.bin.join("runs")).unwrap_or_default();
        runs.lines().map(str::to_owned).collect()
    }

    pub fn stand_in_system_prompt(&self) -> String {
        super::read(self.bin.join("last-system-prompt"))
    }

    pub fn stand_in_prompt(&self) -> String {
        let line: serde_json::Value =
            serde_json::from_str(&super::read(self.bin.join("last-prompt"))).unwrap();
        line["message"]["content"].as_str().unwrap().to_owned()
    }
}
