//! A scripted model on loopback, which the real `claude` and the real `codex` accept.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// The model's answer to one request.
#[derive(Clone, Debug)]
pub enum Step {
    Tool { name: String, input: Value },
    Text(String),
    Error { status: u16, kind: &'static str, headers: Vec<(&'static str, String)> },
}

impl Step {
    pub fn tool(name: &str, input: Value) -> Self {
        Self::Tool { name: name.into(), input }
    }

    pub fn bash(command: &str) -> Self {
        Self::tool("Bash", json!({"command": command}))
    }

    pub fn write(path: impl AsRef<Path>, content: &str) -> Self {
        Self::tool("Write", json!({"file_path": path.as_ref(), "content": content}))
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::tool("Read", json!({"file_path": path.as_ref()}))
    }

    /// It ends the run.
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn error(status: u16, kind: &'static str) -> Self {
        Self::Error { status, kind, headers: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub input: Value,
    pub is_error: bool,
    pub text: String,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    routes: Vec<(String, VecDeque<Step>)>,
    requests: Vec<Value>,
    times: Vec<Instant>,
    pending: Vec<(String, Value)>,
    results: Vec<ToolResult>,
}

/// Every answer counts 1,000 tokens in and 100 out. With no step left, the answer is "done".
pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
    server: Arc<Server>,
}

impl Model {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let model = Self { url, script: Arc::default(), server };
        let (server, script) = (Arc::clone(&model.server), Arc::clone(&model.script));
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| serve(request, &script))
        });
        model
    }

    /// Adds steps.
    pub fn will(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().unwrap().steps.extend(steps);
    }

    /// Steps for the conversation whose first message holds `marker`, such as a task's name.
    pub fn will_for(&self, marker: &str, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().unwrap().routes.push((marker.into(), steps.into_iter().collect()));
    }

    /// The body of every request so far.
    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().unwrap().requests.clone()
    }

    #[allow(dead_code, reason = "only a benchmark asks")]
    pub fn request_times(&self) -> Vec<Instant> {
        self.script.lock().unwrap().times.clone()
    }

    /// What the tool call whose input holds `part` returned. The latest, if there are several.
    #[track_caller]
    pub fn result_of(&self, part: &str) -> ToolResult {
        let results = self.script.lock().unwrap().results.clone();
        let quoted = Value::from(part).to_string();
        let holds =
            |result: &&ToolResult| result.input.to_string().contains(&quoted[1..quoted.len() - 1]);
        match results.iter().rfind(holds) {
            Some(result) => result.clone(),
            None => panic!("no call with {part:?} in {results:#?}"),
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Script {
    fn answer(&mut self, body: Value) -> (String, Step) {
        let messages = body["messages"].as_array().into_iter().flatten();
        for block in
            messages.flat_map(|message| message["content"].as_array().into_iter().flatten())
        {
            if let Some(at) = self.pending.iter().position(|(id, _)| block["tool_use_id"] == **id) {
                let content = &block["content"];
                self.results.push(ToolResult {
                    input: self.pending.remove(at).1,
                    is_error: block["is_error"] == true,
                    text: content.as_str().map_or_else(|| content.to_string(), str::to_owned),
                });
            }
        }
        let items = body["input"].as_array().into_iter().flatten();
        for item in items.clone().filter(|item| !item["output"].is_null()) {
            if let Some(at) = self.pending.iter().position(|(id, _)| item["call_id"] == **id) {
                let (input, text) = (self.pending.remove(at).1, item["output"].to_string());
                self.results.push(ToolResult { input, is_error: false, text });
            }
        }
        let asked = items.filter(|item| item["role"] == "user").chain([&body["messages"][0]]);
        let first: String = asked.map(Value::to_string).collect();
        let route = self
            .routes
            .iter_mut()
            .find(|(marker, steps)| first.contains(marker) && !steps.is_empty());
        let steps = route.map_or(&mut self.steps, |(_, steps)| steps);
        let step = steps.pop_front().unwrap_or_else(|| Step::text("done"));
        let id = uuid::Uuid::new_v4().simple().to_string();
        if let Step::Tool { input, .. } = &step {
            self.pending.push((format!("toolu_{id}"), input.clone()));
        }
        self.requests.push(body);
        self.times.push(Instant::now());
        (id, step)
    }
}

/// In OpenAI's Responses API, a tool whose input is text is a custom one.
fn codex_events(id: &str, step: &Step) -> Vec<Value> {
    let call = format!("toolu_{id}");
    let item = match step {
        Step::Tool { name, input: Value::String(input) } => {
            json!({"type": "custom_tool_call", "call_id": call, "name": name, "input": input})
        }
        Step::Tool { name, input } => json!({"type": "function_call", "call_id": call,
            "name": name, "arguments": input.to_string()}),
        Step::Text(text) => {
            json!({"type": "message", "role": "assistant", "id": format!("msg_{id}"),
            "content": [{"type": "output_text", "text": text}]})
        }
        Step::Error { .. } => Value::Null,
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn serve(mut request: Request, script: &Mutex<Script>) {
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
    let is_codex = request.url() == "/v1/responses";
    if !is_codex && request.url().split('?').next() != Some("/v1/messages") {
        let _ = request.respond(Response::from_string("{}").with_status_code(404));
        return;
    }
    let model = body["model"].clone();
    let (id, step) = script.lock().unwrap().answer(body);
    let for_codex = is_codex.then(|| codex_events(&id, &step));
    let (block, delta, stop_reason) = match step {
        Step::Text(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Step::Tool { name, input } => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Step::Error { status, kind, headers } => {
            let error =
                json!({"type": "error", "error": {"type": kind, "message": "scripted error"}});
            let mut response = Response::from_string(error.to_string()).with_status_code(status);
            headers.iter().for_each(|(name, value)| response.add_header(header(name, value)));
            let _ =
                request.respond(response.with_header(header("Content-Type", "application/json")));
            return;
        }
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 100});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant",
        "model": model, "content": [], "usage": usage});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "usage": usage, "delta": {"stop_reason": stop_reason}}),
        json!({"type": "message_stop"}),
    ];
    let events = for_codex.unwrap_or(events.into());
    let frame =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    let stream = Response::from_string(events.iter().map(frame).collect::<String>());
    let _ = request.respond(stream.with_header(header("Content-Type", "text/event-stream")));
}
