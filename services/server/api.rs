//! Routes that carry their own description, so that none can be missing from the OpenAPI document.

use std::collections::BTreeMap;

use axum::{
    Router,
    handler::Handler,
    routing::{MethodFilter, MethodRouter},
};

use crate::contract::schemas::Operation;

/// A service's part of the HTTP API. It needs no state yet, so it can be described without servers.
pub struct Api<S> {
    paths: BTreeMap<String, MethodRouter<S>>,
    pub operations: Vec<Operation>,
}

impl<S: Clone + Send + Sync + 'static> Api<S> {
    pub fn new() -> Self {
        Self { paths: BTreeMap::new(), operations: Vec::new() }
    }

    pub fn route<T: 'static>(mut self, handler: impl Handler<T, S>, operation: Operation) -> Self {
        let method = MethodFilter::try_from(operation.method.clone()).expect("a standard method");
        let methods = self.paths.remove(&operation.path).unwrap_or_default();
        self.paths.insert(operation.path.clone(), methods.on(method, handler));
        self.operations.push(operation);
        self
    }

    pub fn into_router(self) -> Router<S> {
        self.paths.into_iter().fold(Router::new(), |router, (path, methods)| router.route(&path, methods))
    }
}
