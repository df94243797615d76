//! `/mcp/NAME`: another server's tools. Allowed calls pass straight through, and every other becomes a draft.
//! Only the sender makes a gated call.

mod answers;
mod calls;
mod catalog;
mod tasks;

use std::sync::Arc;

use axum::{extract::Request, response::Response};
pub(super) use catalog::Catalog;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult,
        Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    service::RequestContext,
};
use serde_json::json;

use super::{agent::Agent, results, tools::input_schema, transport};
use crate::{
    config::{Gateway, Treatment},
    domain::{Policy, limits},
    support::{
        http::{Problem, Segment},
        metrics::METRICS,
    },
};

const GET_DECISION: &str = "get_decision";
const APPROVAL_NOTE: &str = "A person must approve each call before it runs, and may change its arguments.";

pub(super) async fn serve(
    agent: Agent,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Response, Problem> {
    let catalog = agent.mcp.catalogs.get(&name).cloned();
    let catalog =
        catalog.ok_or_else(|| Problem::not_found(format!("there is no gateway {}", limits::quote(&name))))?;
    if !catalog.upstream.gateway.serves(&agent.source) {
        let source = &agent.source;
        return Err(Problem::forbidden(format!("the source {source} is not among the `sources` of {name}")));
    }
    transport::serve(&agent, GatedServer { agent: agent.clone(), catalog }, request).await
}

/// One gateway, as one agent sees it.
#[derive(Clone)]
struct GatedServer {
    agent: Agent,
    catalog: Arc<Catalog>,
}

impl GatedServer {
    /// The gateway's name, which is also its drafts' kind.
    fn name(&self) -> &str {
        &self.catalog.upstream.name
    }

    fn settings(&self) -> &Gateway {
        &self.catalog.upstream.gateway
    }

    fn policy(&self) -> &Policy {
        &self.agent.mcp.config.kind(self.name()).policy
    }

    fn as_listed(&self, tool: &Tool) -> Option<Tool> {
        let mut tool = (tool.name != GET_DECISION).then(|| tool.clone())?;
        match self.settings().treatment(&tool.name) {
            Treatment::Hidden => return None,
            Treatment::Allowed => {}
            Treatment::Gated => {
                let described = tool.description.map(|text| format!("{text}\n\n")).unwrap_or_default();
                tool.description = Some((described + APPROVAL_NOTE).into());
                // Clients hold every answer to this schema, which "pending" or a shortened result would break.
                tool.output_schema = None;
            }
        }
        Some(tool)
    }
}

fn decision_tool() -> Tool {
    let description = "Wait for a call that needed approval and was answered with \"pending\". \
        It gives the tool's result, the reviewer's rejection, or \"pending\" again. It never runs anything.";
    let properties = json!({"draft": {"type": "string", "description": "The draft's id, from that answer."}});
    Tool::new(GET_DECISION, description, input_schema(properties, &["draft"]))
        .annotate(ToolAnnotations::with_title("Wait for an approval").read_only(true).open_world(false))
}

impl ServerHandler for GatedServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new(
                format!("draftgate-{}", self.name()),
                env!("CARGO_PKG_VERSION"),
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listing = self.catalog.refresh().await.map_err(protocol_error)?;
        let tools = listing.tools.iter().filter_map(|tool| self.as_listed(tool));
        Ok(ListToolsResult::with_all_items(tools.chain([decision_tool()]).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = &*request.name;
        let answered = match self.settings().treatment(tool) {
            _ if tool == GET_DECISION => self.get_decision(&context).await,
            Treatment::Hidden => Err(calls::no_such_tool(tool)),
            Treatment::Allowed => self.pass_through(tool, &context).await,
            Treatment::Gated => self.gate(tool, &context).await,
        };
        let result = answered.as_ref().map_or_else(|problem| problem.0.code.as_str(), |answer| answer.label);
        METRICS.count_gateway_call(self.name(), result);
        match answered {
            Ok(answer) => Ok(answer.response),
            Err(problem) if problem.0.code == calls::NO_SUCH_TOOL => Err(protocol_error(problem)),
            Err(problem) => Ok(results::failure(problem).into()),
        }
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        let draft = self.draft(&request.task_id).await.map_err(protocol_error)?;
        Ok(GetTaskResult::new(tasks::detailed(&draft)))
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.withdraw(&request.task_id).await.map_err(protocol_error)
    }
}

fn protocol_error(problem: Problem) -> ErrorData {
    match problem.status().is_client_error() {
        true => ErrorData::invalid_params(problem.0.detail, None),
        false => ErrorData::internal_error(problem.0.detail, None),
    }
}
