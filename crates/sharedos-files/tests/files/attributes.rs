//! What a change keeps besides the text, and whom else it must not touch.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// A list, as Linux stores it, that lets the owner and the user 4242 read and write.
fn list_for_one_more_user() -> Vec<u8> {
    let (owner, user, group, mask, others) = (0x01, 0x02, 0x04, 0x10, 0x20);
    let entries: [(u16, u16); 5] = [(owner, 6), (user, 6), (group, 0), (mask, 6), (others, 0)];
    let mut bytes = 2_u32.to_le_bytes().to_vec();
    for (tag, permissions) in entries {
        let id: u32 = if tag == user { 4242 } else { u32::MAX };
        bytes.extend(tag.to_le_bytes());
        bytes.extend(permissions.to_le_bytes());
        bytes.extend(id.to_le_bytes());
    }
    bytes
}

fn attribute(disk: &Disk, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(disk.path("a"), name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

fn changes() -> [(&'static str, Value); 3] {
    [
        ("edit", json!({ "path": "a", "old": "x", "new": "y" })),
        ("replace", json!({ "path": "a", "content": "y" })),
        ("append", json!({ "path": "a", "content": "y" })),
    ]
}

#[tokio::test]
async fn a_change_keeps_the_attributes_and_spares_other_names_of_the_file() {
    for (tool, arguments) in changes() {
        let disk = Disk::new(&[("a", "x")]).await;
        let list = list_for_one_more_user();
        setxattr(disk.path("a"), ACCESS_LIST, &list, XattrFlags::empty()).unwrap();
        setxattr(disk.path("a"), "user.origin", b"scanner", XattrFlags::empty()).unwrap();
        fs::hard_link(disk.path("a"), disk.path("../outside/alias")).unwrap();
        let before = fs::metadata(disk.path("a")).unwrap();

        disk.ok(tool, arguments).await;
        assert_eq!(disk.text("a"), if tool == "append" { "xy" } else { "y" });
        assert_eq!(disk.text("../outside/alias"), "x", "{tool}");
        assert_eq!(attribute(&disk, ACCESS_LIST), Some(list), "{tool}");
        assert_eq!(attribute(&disk, "user.origin").unwrap(), b"scanner", "{tool}");
        assert_eq!(fs::metadata(disk.path("a")).unwrap().mode(), before.mode(), "{tool}");
    }
}

#[tokio::test]
async fn a_changed_file_inherits_no_list_from_its_folder() {
    for (tool, arguments) in changes() {
        let disk = Disk::new(&[("a", "x")]).await;
        fs::set_permissions(disk.path("a"), fs::Permissions::from_mode(0o640)).unwrap();
        let list = list_for_one_more_user();
        setxattr(disk.path(""), "system.posix_acl_default", &list, XattrFlags::empty()).unwrap();

        disk.ok(tool, arguments).await;
        assert_eq!(attribute(&disk, ACCESS_LIST), None, "{tool}");
        assert_eq!(fs::metadata(disk.path("a")).unwrap().mode() & 0o777, 0o640, "{tool}");
    }
}
