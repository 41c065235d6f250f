//! The REST API. `POST /api/{name}` takes the arguments as its body and returns the result, and
//! `GET /openapi.json` describes it.

use std::future::ready;

use axum::{
    Router,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue, Method, StatusCode,
        header::{
            ACCEPT, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::{IntoResponse, Response},
    routing::any,
};
use percent_encoding::percent_decode_str;

use super::{
    body,
    guard::{AuthenticatedRequest, run_guarded},
    multipart, openapi,
    response::{build_json_response, build_method_not_allowed_response},
    tasks,
};
use crate::{
    auth::Surface,
    error::{Error, Result},
    pipeline::{CallOutcome, CallRequest},
    procedure::{File, Kind, Output, OutputValue},
    server::Server,
};

pub(super) fn build_router(server: &Server) -> Router {
    let call_handler =
        async |State(server): State<Server>, request: Request| serve_call(&server, request).await;
    let openapi_handler = async |State(server): State<Server>, request: Request| {
        let handler = |request| ready(Ok(serve_openapi(&server, &request)));
        run_guarded(&server, Surface::Http, request, handler).await
    };
    let task_handler = async |State(server): State<Server>, request: Request| {
        run_guarded(&server, Surface::Http, request, |request| tasks::serve_task(&server, request))
            .await
    };
    Router::new()
        .route(tasks::TASK_PATH, any(task_handler))
        .route("/api/{name}", any(call_handler))
        .route("/openapi.json", any(openapi_handler))
        .with_state(server.clone())
}

pub(super) fn serve_call(server: &Server, request: Request) -> impl Future<Output = Response> {
    run_guarded(server, Surface::Http, request, |request| call_procedure(server, request))
}

async fn call_procedure(
    server: &Server,
    AuthenticatedRequest { caller, method, uri, body }: AuthenticatedRequest,
) -> Result<Response> {
    let name =
        percent_decode_str(uri.path().rsplit('/').next().unwrap_or_default()).decode_utf8_lossy();
    let procedure =
        server.pipeline.create_view(&caller, None).find_procedure(&Kind::Tool, &name)?;
    if method != Method::POST {
        return Ok(build_method_not_allowed_response("POST"));
    }
    let headers = caller.info.headers();
    let arguments = if body::is_json(headers) {
        String::from_utf8(body::read_with_limits(server, body).await?.into())
            .map_err(|error| Error::invalid_input(format!("The body is not UTF-8: {error}")))?
    } else if body::has_media_type(headers, multipart::MEDIA_TYPE)
        && let Some(schema) = multipart::build_form_schema(&procedure)
    {
        Box::pin(multipart::read_arguments(server, schema, headers, body)).await?
    } else {
        // Prevents CSRF: a browser posts forms and plain text cross-origin without a preflight.
        let message = "Send the arguments with Content-Type: application/json.";
        return Err(Error::new("unsupported_media_type", message).status(415));
    };
    let is_async = procedure.meta().task.is_some() && tasks::prefers_async(headers);
    let mut request = CallRequest::new(procedure, caller.clone(), arguments);
    request.capabilities.tasks = is_async;
    match server.pipeline.call_procedure(request).await? {
        // Without `is_async`, this is the retry of a call that started a task.
        CallOutcome::TaskStarted(task) => {
            Ok(tasks::build_started_response(server, &caller, task.id()))
        }
        outcome => Ok(match outcome.into_output()? {
            Output(OutputValue::File(file)) if !accepts_json(headers) => build_file_response(file),
            output => build_json_response(StatusCode::OK, output.into_json()),
        }),
    }
}

/// Whether the first choice in `Accept` is JSON or anything.
fn accepts_json(headers: &HeaderMap) -> bool {
    let accept = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let first = accept.split([',', ';']).next().unwrap_or_default().trim();
    ["", "*/*", "application/json"].iter().any(|json| first.eq_ignore_ascii_case(json))
}

/// An attachment, so that a browser does not run HTML in this server's origin.
fn build_file_response(file: File) -> Response {
    let headers = [
        (CONTENT_TYPE, file.media_type().to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{}", file.encode_name())),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    (headers, file.into_bytes()).into_response()
}

fn serve_openapi(
    server: &Server,
    AuthenticatedRequest { caller, method, .. }: &AuthenticatedRequest,
) -> Response {
    if !matches!(*method, Method::GET | Method::HEAD) {
        return build_method_not_allowed_response("GET, HEAD");
    }
    let document = openapi::build_caller_document(server, caller);
    let mut response = build_json_response(StatusCode::OK, document.to_string());
    if !server.pipeline.are_lists_public() {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    }
    response
}
