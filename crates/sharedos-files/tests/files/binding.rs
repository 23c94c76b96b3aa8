//! Paths that are checked for another program.

use sharedos_ports::{
    Action, CallContext, HandlerError, PathResolver, Requirement, Tool, ToolHandler, async_trait,
};

use super::*;

/// Takes pairs of an action and a path, and gives the paths that a program would be sent.
struct Locate(Files);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Arguments {
    paths: Vec<(String, String)>,
}

#[async_trait]
impl ToolHandler for Locate {
    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        let Arguments { paths } = serde_json::from_value(arguments.clone())?;
        let paths = paths.into_iter().map(|(action, path)| (Action::new(action).unwrap(), path));
        self.0.requirements(paths.collect(), context).await
    }

    async fn invoke(&self, _: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        Ok(json!(self.0.locate(call.requirements().to_vec(), call).await?))
    }
}

async fn locate(disk: &Disk, held: &[Capability], paths: Value) -> Result<Value, OperationError> {
    let mut tool = Tool::builder("files.locate", "Locate paths.");
    for action in ["read", "list", "stat", "create"] {
        tool = tool.declares("files:/", action);
    }
    let handler = Locate(Files::open(disk.path("")).unwrap());
    let tool = Tool::new(tool.definition::<Arguments>().unwrap(), handler);

    // A tool is offered only to an actor that holds each of its actions somewhere.
    let elsewhere = Capability::descendants("files:/elsewhere", ["*"]).unwrap();
    let held = held.iter().cloned().chain([elsewhere]);
    let (turn, _) = open_with(vec![tool], context("acme"), held).await;
    let result = turn.call("files.locate".parse().unwrap(), json!({ "paths": paths })).await;
    result.outcome.into_result()
}

async fn code(disk: &Disk, held: &[Capability], paths: Value) -> String {
    locate(disk, held, paths).await.map_or_else(|e| e.code.to_string(), |_| "ok".to_owned())
}

#[tokio::test]
async fn a_denial_is_the_same_whatever_is_on_disk() {
    let held = [Capability::descendants("files:/open", ["*"]).unwrap()];
    for (readable, probe) in [("open", "probe"), ("open/", "probe"), ("open/a", "secret")] {
        for action in ["read", "create", "list"] {
            let mut denials = Vec::new();
            for present in ["other".to_owned(), probe.to_owned(), format!("{probe}/a")] {
                let disk = Disk::new(&[("open/a", ""), (&present, "")]).await;
                let paths = json!([["read", readable], [action, probe]]);
                denials.push(locate(&disk, &held, paths).await.unwrap_err());
            }
            assert_eq!(denials[0].code.as_str(), "no_matching_grant");
            assert!(denials.iter().all(|denial| *denial == denials[0]), "{denials:?}");
        }
    }
}

#[tokio::test]
async fn an_exact_grant_serves_for_a_file_and_not_for_what_a_folder_holds() {
    let disk = Disk::new(&[("a", ""), ("d/b", "")]).await;
    let held = ["files:/a", "files:/d"].map(|at| Capability::exact(at, ["*"]).unwrap());
    for (action, path, expected) in [
        ("read", "a", "ok"),
        ("stat", "a", "ok"),
        ("read", "d", "not_a_file"),
        ("stat", "d", "not_a_file"),
        ("read", "d/", "no_matching_grant"),
        ("list", "d", "no_matching_grant"),
    ] {
        assert_eq!(code(&disk, &held, json!([[action, path]])).await, expected, "{action} {path}");
    }
}

#[tokio::test]
async fn a_folder_is_passed_on_only_if_all_that_it_holds_is_allowed() {
    let disk = Disk::new(&[("d/a", ""), ("keys/k.pem", "")]).await;
    let held = [Capability::descendants("files:/", ["*"]).unwrap()];
    for (paths, expected) in [
        (json!([["list", "d"], ["stat", "d"]]), "ok"),
        (json!([["read", "d/"], ["read", "d/a"]]), "ok"),
        (json!([["stat", "d"]]), "ok"),
        (json!([["create", "d"]]), "ok"),
        (json!([["create", "new/"]]), "ok"),
        (json!([["list", "keys"]]), "host_policy_denied"),
        (json!([["stat", "keys"]]), "not_a_file"),
        (json!([["read", "d/"], ["create", "new"]]), "host_policy_denied"),
        (json!([["read", "d/a"], ["create", "d"]]), "not_a_file"),
    ] {
        assert_eq!(code(&disk, &held, paths.clone()).await, expected, "{paths}");
    }
}
