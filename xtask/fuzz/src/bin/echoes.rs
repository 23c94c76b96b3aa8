//! A secret on the first line, and then an answer that arrives in pieces, cut at each `|`.
#![no_main]

#[path = "../../../../crates/sharedos-sandbox/src/linux/net/echo.rs"]
mod echo;

use self::echo::Echoes;

const STAND_IN: &str = "<placeholder>";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((secret, answer)) = text.split_once('\n').filter(|it| !it.0.is_empty()) else {
        return;
    };
    let whole = answer.replace('|', "");
    for public in [0, 4, secret.len()] {
        let mut echoes = Echoes::default();
        echoes.add(secret, public, STAND_IN);
        let pieces = answer.split('|').map(str::as_bytes);
        let expected = whole.replace(secret, STAND_IN).into_bytes();
        assert_eq!(passed(&mut echoes, pieces.clone(), true), expected);
        assert_eq!(passed(&mut echoes, whole.as_bytes().chunks(1), true), expected);

        // A WebSocket's frame keeps its length, and none of it waits for the next frame.
        let head = head_of_frame(whole.len());
        if !head.iter().any(|byte| secret.as_bytes().contains(byte)) {
            let stand_in = format!("{STAND_IN:0<0$.0$}", secret.len());
            let expected = [&head, whole.replace(secret, &stand_in).as_bytes()].concat();
            let mut echoes = echoes.in_frames();
            assert_eq!(passed(&mut echoes, head.chunks(1).chain(pieces), false), expected);
            assert_eq!(passed(&mut echoes, [&head, whole.as_bytes()], false), expected);
        }
    }
});

fn passed<'a>(
    echoes: &mut Echoes,
    pieces: impl IntoIterator<Item = &'a [u8]>,
    ends: bool,
) -> Vec<u8> {
    let mut passed = Vec::from_iter(pieces.into_iter().flat_map(|it| echoes.pass(it).into_owned()));
    if ends {
        passed.extend(echoes.finish());
    }
    passed
}

fn head_of_frame(length: usize) -> Vec<u8> {
    match length {
        ..126 => vec![0x81, length as u8],
        126..1024 => [&[0x81, 126][..], &(length as u16).to_be_bytes()].concat(),
        // A server would wait until 64 KiB, which no input reaches.
        _ => [&[0x81, 127][..], &(length as u64).to_be_bytes()].concat(),
    }
}
