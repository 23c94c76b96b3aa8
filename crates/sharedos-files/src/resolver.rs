//! Paths that another program is to use.

use sharedos_ports::{
    AccessContext, Action, CallContext, Extent, HandlerError, PathResolver, Requirement,
    async_trait,
};
use unicode_normalization::UnicodeNormalization;

use crate::Files;
use crate::error::{At, Problem, Result};
use crate::path::{FilePath, shown};
use crate::tree::{Name, Tree};
use crate::walk::sweep;

#[async_trait]
impl PathResolver for Files {
    async fn requirements(
        &self,
        paths: Vec<(Action, String)>,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>> {
        let (files, context) = (self.clone(), context.clone());
        let work = move || {
            let (root, mut found) = (files.dir(&context)?, Vec::new());
            for (action, path) in paths {
                let resource = files.resource(&FilePath::Text(path), &context)?;
                if resource
                    .path
                    .last()
                    .is_some_and(|name| name.as_str().ends_with(char::is_whitespace))
                {
                    return Err(HandlerError::invalid_arguments(
                        "remove the space at the end of the path",
                    ));
                }
                let is_folder =
                    root.symlink_metadata(shown(&resource.path)).ok().map(|it| it.is_dir());
                found.push((Requirement::new(resource, action), is_folder));
            }
            // Beside a folder, a new name may be where it is moved or copied to, with all it holds.
            let any_folder = found.iter().any(|(_, is_folder)| *is_folder == Some(true));
            let requirements = found.into_iter().map(|(requirement, is_folder)| match is_folder {
                Some(true) => requirement.with_extent(Extent::EachEntry),
                None if any_folder => requirement.with_extent(Extent::Subtree),
                _ => requirement,
            });
            Ok(requirements.collect())
        };
        tokio::task::spawn_blocking(work).await?
    }

    async fn locate(&self, allowed: Vec<Requirement>, call: &CallContext) -> Result<Vec<String>> {
        let (files, call) = (self.clone(), CallContext::clone(call));
        let work = move || {
            let (root, tree) = (files.absolute(call.access())?, files.tree(call)?);
            let located = allowed.iter().map(|requirement| {
                match inspect(&tree, requirement) {
                    Err(HandlerError::Failed(error))
                        if error.code.as_str() == "not_found"
                            && requirement.extent != Extent::EachEntry => {}
                    inspected => inspected?,
                }
                let path = requirement
                    .resource
                    .path
                    .iter()
                    .fold(root.clone(), |path, it| path.join(it.as_str()));
                Ok(path
                    .into_os_string()
                    .into_string()
                    .map_err(|_| "the root's path is not UTF-8")?)
            });
            located.collect()
        };
        tokio::task::spawn_blocking(work).await?
    }
}

fn inspect(tree: &Tree, Requirement { resource, action, extent }: &Requirement) -> Result<()> {
    let place = tree.descend(&resource.path, |folder| require_exact(tree, folder))?;
    require_exact(tree, place.name())?;
    match (place.name().metadata()?.is_dir(), extent) {
        (false, _) => place.name().require_file(),
        (true, Extent::Exact) => Err(Problem::FOLDER.at(&resource.path)),
        // The other program might follow a link inside, so one of those refuses the call too.
        (true, _) => sweep(tree, &place.name().open_folder()?, resource, action, &|name, _| {
            name.metadata().map(drop)
        })
        .map(drop),
    }
}

/// Where a name is missing, the other program may take an entry that is equivalent to it in Unicode,
/// which nobody has inspected.
fn require_exact(tree: &Tree, name: Name<'_>) -> Result<()> {
    if name.parent.symlink_metadata(name.text()).is_ok() {
        return Ok(());
    }
    let wanted: String = name.text().nfc().collect();
    for entry in name.parent.entries().at(name.path)? {
        tree.proceed()?;
        if entry?.file_name().to_string_lossy().nfc().eq(wanted.chars()) {
            return Err(Problem::RESPELLED.at(name.path));
        }
    }
    Ok(())
}
