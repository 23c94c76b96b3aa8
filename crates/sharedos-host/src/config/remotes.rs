//! The `[remotes.NAME]` tables.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use sharedos_admin::input::parse_duration;
use sharedos_admin::{Error, Result};
use sharedos_files::without_url_credentials;
use sharedos_net::remotes::RemoteUrl;
use sharedos_sandbox::Remote;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RemoteTable {
    url: String,
    timeout: Option<String>,
    max_push_mib: Option<NonZeroU32>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct RemoteSettings {
    pub(crate) url: RemoteUrl,
    pub(crate) timeout: Duration,
    pub(crate) max_push_mib: NonZeroU32,
}

impl RemoteTable {
    pub(super) fn resolve(self) -> Result<RemoteSettings> {
        let text = self.url.trim();
        if without_url_credentials(text) != text {
            return Err(Error::invalid(
                "agents can read a remote's `url`, so move its password or token to a credential helper",
            ));
        }
        let url = RemoteUrl::parse(text).ok_or_else(|| {
            Error::invalid(
                "write a remote's `url` for SSH or HTTPS, such as \"git@github.com:acme/site.git\"",
            )
        })?;
        let timeout = self.timeout.as_deref().map(parse_duration).transpose()?;
        Ok(RemoteSettings {
            url,
            timeout: timeout.unwrap_or(Remote::DEFAULT_TIMEOUT),
            max_push_mib: self.max_push_mib.unwrap_or(Remote::DEFAULT_MAX_PUSH_MIB),
        })
    }
}
