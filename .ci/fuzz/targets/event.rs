//! The event reader, and the verdict on whatever it accepts.
#![no_main]

mod stage;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(event) = agw::guard::event::Event::read(bytes) {
        stage::judge_in_task(event);
    }
});
