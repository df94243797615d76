//! `/mcp`: the tools with which an agent asks. None of them decides anything.

mod decision;
mod list;
mod propose;
mod withdraw;

use axum::{extract::Request, response::Response};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, JsonObject, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{agent::Agent, results, transport};
use crate::{
    domain::limits,
    support::{http::Problem, metrics::METRICS},
};

const INSTRUCTIONS: &str = "Draftgate asks a person to approve a message or an action before it happens. \
    Call `propose`, then `get_decision` until the draft is no longer pending. \
    You cannot approve anything yourself. A reviewer may edit a draft, so rely only on the approved content.";

pub(super) async fn serve(agent: Agent, request: Request) -> Result<Response, Problem> {
    transport::serve(&agent, Tools(agent.clone()), request).await
}

#[derive(Clone)]
struct Tools(Agent);

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("draftgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = vec![propose::tool(&self.0), decision::tool(), withdraw::tool(), list::tool()];
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match &*request.name {
            propose::NAME => propose::call(&self.0, &context).await,
            decision::NAME => decision::call(&self.0, &context).await,
            withdraw::NAME => withdraw::call(&self.0, &context).await,
            list::NAME => list::call(&self.0, &context).await,
            other => {
                return Err(ErrorData::invalid_params(
                    format!("no tool is named {}", limits::quote(other)),
                    None,
                ));
            }
        };
        METRICS.count_mcp_call(
            &request.name,
            result.as_ref().map_or_else(|problem| problem.0.code.as_str(), |_| "ok"),
        );
        Ok(result.unwrap_or_else(results::failure).into())
    }
}

/// Input schemas are written out, without references or unions of types, which some models' APIs refuse.
pub(super) fn input_schema(properties: Value, required: &[&str]) -> JsonObject {
    let fields = [("type", json!("object")), ("properties", properties), ("required", json!(required))];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
