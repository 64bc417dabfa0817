//! `fd -x` and `fd -X`, which run a command on the names that fd finds.

use crate::guard::effects::arguments::Order;
use crate::guard::effects::value::{self, Any, Value, Values};
use crate::guard::effects::{Launch, Traced, Tracer, refuse_if};
use crate::guard::policy::Rule;

/// Each stands for a part of the name, such as its folder.
const PARTS: [&str; 4] = ["{/}", "{//}", "{.}", "{/.}"];

impl Tracer<'_> {
    /// None if it runs no command.
    pub fn fd(&mut self, rule: &Rule, args: &[Value], launch: Launch) -> Option<Traced<Values>> {
        let at = args.iter().position(|word| word.is_listed("-x --exec -X --exec-batch"))?;
        let (before, rest) = args.split_at(at);
        let (flag, rest) = rest.split_first()?;
        let (command, after) = rest.split_at(rest.iter().take_while(|word| *word != ";").count());
        let own = [before, after.get(1..).unwrap_or_default()].concat();
        let was_captured = std::mem::replace(&mut self.captured, true);
        let listed = self.nested(|it| it.apply_arguments(rule, launch, &own, Order::Mixed, &[]));
        self.captured = was_captured;
        let in_batches = flag.is_listed("-X --exec-batch");
        Some(
            listed.and_then(|listed| {
                self.on_each(&value::lines(&listed), command, in_batches, launch)
            }),
        )
    }

    fn on_each(
        &mut self,
        names: &Values,
        command: &[Value],
        in_batches: bool,
        launch: Launch,
    ) -> Traced<Values> {
        // An unknown word could be the `;` that ends the command, or a placeholder.
        refuse_if(
            command.iter().any(|word| word.contains(Any) || word.lossy().contains("{{")),
            "the guard cannot tell what command `fd` would run",
            "Write the command out.",
        )?;
        let has_name =
            |word: &Value| PARTS.iter().chain(&["{}"]).any(|it| word.lossy().contains(it));
        let appended = (!command.iter().any(has_name)).then(|| Value::from("{}"));
        for name in names {
            let part = self.altered(name);
            let mut words = Vec::new();
            for word in command.iter().chain(&appended) {
                let with_parts =
                    PARTS.iter().fold(word.clone(), |it, from| it.replace(from, &part));
                let filled = with_parts.replace("{}", name);
                if in_batches && has_name(word) {
                    self.matched.insert(filled.clone(), true);
                    words.push(filled.clone());
                }
                words.push(filled);
            }
            self.launch(Launch { words: &words, input: &value::any(), ..launch });
        }
        Ok(value::any())
    }
}
