//! A host, a URL's path or a remote. Each has one spelling, and means what a URL parser takes it for.
#![no_main]

use sharedos_net::remotes::RemoteUrl;
use sharedos_net::{Destination, Host, check_host, check_path, segments_of};
use url::Url;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let host = Host::parse(text);
    assert_eq!(check_host(text).is_ok(), host.as_ref().is_some_and(|it| it.to_string() == text));
    if let Some(host) = host {
        assert_eq!(Host::parse(&host.to_string()), Some(host));
    }
    if let Some(destination) = Destination::parse(text, Some(443)) {
        check_path(&destination.top().unwrap().path).unwrap();
        assert_eq!(Destination::parse(&destination.to_string(), None).as_ref(), Some(&destination));
        assert_eq!(destination_of(&format!("https://{destination}/")), Some(destination));
    }
    if let Some(segments) = segments_of(text) {
        check_segments(text, &segments);
    }
    if let Some(remote) = RemoteUrl::parse(text) {
        assert!(remote.is_also_spelt(text));
        if let Some(destination) = destination_of(text) {
            assert_eq!(remote.connection().unwrap().resource, destination.top().unwrap());
        }
    }
});

fn check_segments(path: &str, segments: &[String]) {
    let resource = Destination::parse("example.com:443", None).unwrap().resource(segments).unwrap();
    // A grant takes no pattern, but can name any other path.
    assert_eq!(check_path(&resource.path).is_err(), segments.concat().contains(['*', '?']));

    // A server that resolves dot segments and backslashes arrives at the same place.
    let mut url = Url::parse("https://example.com").unwrap();
    url.set_path(path);
    assert_eq!(segments_of(url.path()).as_deref(), Some(segments));
}

fn destination_of(url: &str) -> Option<Destination> {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    let url = Url::parse(url).ok().filter(|_| is_web)?;
    Some(Destination { host: Host::parse(url.host_str()?)?, port: url.port_or_known_default()? })
}
