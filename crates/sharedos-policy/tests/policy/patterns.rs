use super::*;

/// Each row is a pattern, the paths that it denies and the paths that it allows.
fn check(extent: Extent, rows: &[(&str, &[&str], &[&str])]) {
    for (pattern, denied, allowed) in rows {
        let rules = compile(rule().resources([format!("files:{pattern}")]));
        let denies = |resource: &str| Ask { resource, extent, ..READ }.denied(&rules);
        for path in *denied {
            assert!(denies(&format!("files:{path}")), "{pattern} allowed {path}");
            assert!(!denies(&format!("files2:{path}")), "{pattern} left its namespace");
        }
        for path in *allowed {
            assert!(!denies(&format!("files:{path}")), "{pattern} denied {path}");
        }
    }
}

#[test]
fn a_pattern_covers_its_matches_and_what_lies_below() {
    for extent in [Extent::Exact, Extent::EachEntry] {
        check(
            extent,
            &[
                ("/", &["/", "/a/b"], &[]),
                ("/**", &["/", "/a/b"], &[]),
                (
                    "/**/.env",
                    &["/.env", "/a/b/.env", "/.env/x"],
                    &["/", "/a.env", "/.envy", "/xenv"],
                ),
                ("/*.pem", &["/a.pem", "/.pem"], &["/a/b.pem", "/a.pem2"]),
                ("/dir/**", &["/dir", "/dir/a/b"], &["/dirt", "/a/dir"]),
                ("/dir/*", &["/dir/a", "/dir/a/b"], &["/dir"]),
                ("/a/**/z", &["/a/z", "/a/b/c/z"], &["/a", "/b/z"]),
                ("/*.{pem,key}", &["/a.pem", "/a.key"], &["/a.crt"]),
                ("/a[0-9][!x]", &["/a1y"], &["/aay", "/a1x", "/a1/y"]),
                ("/[]a-]", &["/]", "/-", "/a"], &["/b"]),
                ("/app/[id]", &["/app/[id]/page.tsx"], &["/app/id"]),
                ("/a+(b), c", &["/a+(b), c"], &["/aab, c"]),
            ],
        );
    }
}

#[test]
fn a_pattern_is_read_as_people_type_it() {
    for pattern in ["/dir/", "/./dir", "//dir", "/dir/. ", "/dir\r"] {
        check(Extent::Exact, &[(pattern, &["/dir", "/dir/a"], &["/", "/dirt"])]);
    }
    assert!(READ.denied(&compile(rule().resources([" Files:/A"]))));
}

#[test]
fn case_and_unicode_form_are_ignored_on_both_sides() {
    check(
        Extent::Exact,
        &[
            ("/Secret", &["/SECRET", "/secret", "/\u{17f}ecret"], &["/s\u{e9}cret"]),
            ("/caf\u{e9}", &["/CAF\u{c9}", "/cafe\u{301}"], &["/cafe"]),
            ("/CAFE\u{301}", &["/caf\u{e9}"], &["/cafe"]),
            ("/stra\u{df}e", &["/STRASSE"], &["/strase"]),
            ("/*.\u{212a}ey", &["/a.key"], &["/a.hey"]),
            ("/.git", &["/.g\u{200c}it"], &["/.g it"]),
            ("/caf?", &["/caf\u{e9}", "/cafe\u{301}"], &["/caf", "/cafes"]),
            ("/[\u{c4}\u{d6}]", &["/\u{e4}", "/o\u{308}"], &["/\u{fc}"]),
        ],
    );
}

#[test]
fn a_subtree_is_denied_if_a_match_could_lie_below() {
    check(
        Extent::Subtree,
        &[
            ("/**/.env", &["/", "/a/b"], &[]),
            ("/a/*/c", &["/", "/a", "/A/b", "/a/b/c/d"], &["/b", "/ab", "/a/b/d"]),
            ("/a/**/z", &["/", "/a/b/c"], &["/b"]),
        ],
    );
}
