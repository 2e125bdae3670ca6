//! The protocol's side: tools, progress and cancellation.

mod process;
mod stdio;
mod workers;

use crate::answer::{Refusal, finished};
use crate::calls::{Call, INSTRUCTIONS, tools};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::json;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use workers::Workers;

/// A client may give up on a call of which it hears nothing.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// So many inputs have been examined, of so many.
type Progress = (u32, Option<u32>);

/// Why the server could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It got no threads.
    #[error("cannot start the server: {0}")]
    Start(#[from] std::io::Error),
    /// The client's opening was refused.
    #[error("cannot agree with the client: {0}")]
    Opening(#[from] Box<ServerInitializeError>),
}

/// Serves one client on standard input and output, until it closes them. `worker` gives a command
/// that runs [`work`](crate::work).
pub fn serve(worker: impl Fn() -> Command + Send + Sync + 'static) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let workers = Arc::new(Workers::new(Box::new(worker)));
    runtime.spawn(workers.clone().close_idle_recordings());
    runtime.block_on(async {
        match Server(workers).serve(stdio::Stdio::start()?).await {
            Ok(running) => drop(running.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(Box::new(error).into()),
        }
        Ok(())
    })
}

struct Server(Arc<Workers>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("rootward", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools().iter().any(|it| it.name == request.name) {
            let message = format!("there is no tool named {:.80}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let line =
            json!({"name": request.name, "arguments": request.arguments.unwrap_or_default()});
        let (progress, news) = watch::channel((0, None));
        let outcome = match Call::deserialize(&line) {
            Err(error) => Err(Refusal::new(format!("the arguments are wrong: {error}"))),
            // Dropping a call ends its worker.
            Ok(call) => tokio::select! {
                outcome = self.0.answer(&call, line.to_string(), &progress) => outcome,
                () = context.ct.cancelled() => Err(Refusal::new("the call was cancelled")),
                never = report_progress(&context, news) => match never {},
            },
        };
        Ok(CallToolResponse::from(match outcome {
            Ok(answer) => CallToolResult::structured(finished(answer)),
            Err(refusal) => CallToolResult::structured_error(finished(json!(refusal))),
        }))
    }
}

async fn report_progress(
    context: &RequestContext<RoleServer>,
    mut news: watch::Receiver<Progress>,
) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut beats = 0.0;
    loop {
        let has_news = tokio::time::timeout(HEARTBEAT, news.changed())
            .await
            .is_ok();
        beats = if has_news { 0.0 } else { beats + 1.0 };
        let (done, total) = *news.borrow_and_update();
        // The number must grow each time, so between two inputs it creeps towards the next.
        let progress = f64::from(done) + beats / (beats + 10.0);
        let mut note = ProgressNotificationParam::new(token.clone(), progress);
        note.total = total.filter(|it| *it > done || has_news).map(f64::from);
        note.message = Some(match done {
            0 => "running the target".to_owned(),
            _ => format!("{} examined", rootward_report::count(done.into(), "input")),
        });
        let _ = context.peer.notify_progress(note).await;
    }
}
