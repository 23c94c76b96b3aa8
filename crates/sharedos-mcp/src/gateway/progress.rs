//! Telling a client how its request is getting on.

use std::sync::atomic::{AtomicU32, Ordering};

use rmcp::model::ProgressNotificationParam;
use sharedos_ports::Progress;

use super::Request;

/// MCP wants the numbers of one request to keep growing. Reports of waiting count from zero, and
/// the call's own are moved up to follow them.
pub(super) struct Reporter<'a> {
    pub(super) request: &'a Request,
    reports_of_waiting: AtomicU32,
}

impl<'a> Reporter<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        Self { request, reports_of_waiting: AtomicU32::new(0) }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.request.meta.get_progress_token().is_some()
    }

    pub(super) async fn report_waiting(&self, message: String) {
        let so_far = self.reports_of_waiting.fetch_add(1, Ordering::Relaxed);
        self.send(so_far.into(), None, Some(message)).await;
    }

    pub(super) async fn pass_on(&self, Progress { progress, total, message, .. }: Progress) {
        let offset = f64::from(self.reports_of_waiting.load(Ordering::Relaxed));
        self.send(progress + offset, total.map(|total| total + offset), message).await;
    }

    async fn send(&self, progress: f64, total: Option<f64>, message: Option<String>) {
        let Some(token) = self.request.meta.get_progress_token() else { return };
        let mut notice = ProgressNotificationParam::new(token, progress);
        notice.total = total;
        notice.message = message;
        drop(self.request.peer.notify_progress(notice).await);
    }
}
