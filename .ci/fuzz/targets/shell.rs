//! The shell parser, and the verdict on whatever it accepts.
#![no_main]

mod stage;

libfuzzer_sys::fuzz_target!(|command: &str| {
    stage::judge_in_task(agw::guard::event::Event::bash(command, "/".into()));
});
