//! Whose program is at the other end of a connection on loopback.
//!
//! The link passes through the browser's command line, which every user of the machine can read.

use std::os::unix::fs::MetadataExt;

use crate::listen::Ends;

/// Only Linux tells. Root is let in, since relays such as WSL's run as root.
pub(super) fn is_another_user(ends: &Ends) -> bool {
    let Ok(this_process) = std::fs::metadata("/proc/self") else { return false };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let mut owners = tables.iter().flatten().flat_map(|table| owners_of_their_end(table, ends));
    owners.any(|owner| owner != 0 && owner != this_process.uid())
}

fn owners_of_their_end(table: &str, ends: &Ends) -> impl Iterator<Item = u32> {
    let [theirs, ours] = [ends.theirs, ends.ours].map(|end| format!(":{:04X}", end.port()));
    table.lines().filter_map(move |line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, local, remote, _, _, _, _, owner, ..]
            if local.ends_with(&theirs) && remote.ends_with(&ours) =>
        {
            owner.parse().ok()
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_of_the_far_socket_is_found_and_not_that_of_ours() {
        let table = "sl local_address rem_address st queues timer retransmits uid
            0: 0100007F:1F90 0100007F:C350 01 00000000:00000000 00:00000000 00000000 1000 0 1
            1: 0100007F:C350 0100007F:1F90 01 00000000:00000000 00:00000000 00000000 1001 0 2";
        let [ours, theirs] = [8080, 50000].map(|port| ([127, 0, 0, 1], port).into());
        assert!(owners_of_their_end(table, &Ends { ours, theirs }).eq([1001]));
    }
}
