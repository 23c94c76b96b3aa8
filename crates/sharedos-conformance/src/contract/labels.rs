use futures_util::future::try_join_all;
use sharedos_ports::{AccessContext, Id, Label, LabelStore, PortError, RaisedLabel};

use super::{CALLERS, expect, new_tenant};

/// Checks a [`LabelStore`] through two handles on the same data, which stand for two instances of
/// a host. Open the second separately if you can, and otherwise pass the first again.
pub async fn label_store(
    store: &impl LabelStore,
    other_instance: &impl LabelStore,
) -> Result<(), PortError> {
    growth(store, other_instance).await?;
    neighbours(store).await?;
    one_session(store).await?;
    race(store, other_instance).await
}

async fn raise(
    store: &impl LabelStore,
    context: &AccessContext,
    names: &[&str],
) -> Result<(), PortError> {
    let mut raised = Vec::new();
    for name in names {
        raised.push(RaisedLabel::new(name.parse()?, context.now));
    }
    store.raise(context, &raised).await
}

/// Checks that the session has just `names`, each once.
async fn expect_labels(
    store: &impl LabelStore,
    promise: &str,
    context: &AccessContext,
    names: &[&str],
) -> Result<(), PortError> {
    let labels = store.labels(context).await?;
    let mut held: Vec<_> = labels.iter().map(Label::as_str).collect();
    held.sort_unstable();
    let mut names = names.to_vec();
    names.sort_unstable();
    expect(promise, held, names)
}

async fn growth(store: &impl LabelStore, other: &impl LabelStore) -> Result<(), PortError> {
    let session = new_tenant()?;
    expect_labels(store, "a new session has no label", &session, &[]).await?;
    expect_labels(other, "a new session has no label", &session, &[]).await?;

    raise(store, &session, &["a", "b"]).await?;
    expect_labels(store, "every label of a batch is kept", &session, &["a", "b"]).await?;
    expect_labels(other, "another instance sees a label at once", &session, &["a", "b"]).await?;

    raise(store, &session, &["c"]).await?;
    raise(store, &session, &[]).await?;
    expect_labels(store, "labels only grow", &session, &["a", "b", "c"]).await?;

    raise(store, &session, &["a", "d"]).await?;
    let promise = "a label that is held already changes nothing";
    expect_labels(store, promise, &session, &["a", "b", "c", "d"]).await
}

/// Sessions that differ in one part only.
async fn neighbours(store: &impl LabelStore) -> Result<(), PortError> {
    let first = AccessContext { actor: "agent:one".parse()?, ..new_tenant()? };
    raise(store, &first, &["a"]).await?;

    let namespace_id = new_tenant()?.namespace_id;
    for (promise, neighbour) in [
        ("tenants have labels apart", AccessContext { namespace_id, ..first.clone() }),
        (
            "actors have labels apart",
            AccessContext { actor: "agent:two".parse()?, ..first.clone() },
        ),
        (
            "actors have labels apart",
            AccessContext { actor: "human:one".parse()?, ..first.clone() },
        ),
        ("sessions have labels apart", AccessContext { session: Id::random(), ..first.clone() }),
    ] {
        expect_labels(store, promise, &neighbour, &[]).await?;
        raise(store, &neighbour, &["a", "b"]).await?;
        expect_labels(store, promise, &neighbour, &["a", "b"]).await?;
        expect_labels(store, promise, &first, &["a"]).await?;
    }
    Ok(())
}

/// Contexts that differ in what is no part of a session.
async fn one_session(store: &impl LabelStore) -> Result<(), PortError> {
    let first = new_tenant()?;
    raise(store, &first, &["a"]).await?;
    for (promise, same) in [
        ("no trace sheds a label", AccessContext { trace_id: Id::random(), ..first.clone() }),
        ("no purpose sheds a label", AccessContext { purpose: "other".parse()?, ..first.clone() }),
        (
            "no delegator sheds a label",
            AccessContext { authority: "agent:other".parse()?, ..first.clone() },
        ),
        (
            "no owner sheds a label",
            AccessContext { owner: "human:other".parse()?, ..first.clone() },
        ),
    ] {
        expect_labels(store, promise, &same, &["a"]).await?;
    }
    Ok(())
}

async fn race(store: &impl LabelStore, other: &impl LabelStore) -> Result<(), PortError> {
    let session = &new_tenant()?;
    let own: Vec<_> = (0..CALLERS).map(|caller| format!("own-{caller}")).collect();
    let raising = own.iter().enumerate().map(|(caller, own)| async move {
        let names = ["shared", own.as_str()];
        match caller % 2 {
            0 => raise(store, session, &names).await,
            _ => raise(other, session, &names).await,
        }
    });
    try_join_all(raising).await?;

    let all: Vec<_> = own.iter().map(String::as_str).chain(["shared"]).collect();
    expect_labels(store, "a race loses no label", session, &all).await
}
