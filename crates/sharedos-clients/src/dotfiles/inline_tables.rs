//! YAML's tables in braces, rewritten with a line for each entry so that each can be judged alone.

/// No settings are nested this deep, and the margins must not outgrow the text.
const MAX_DEPTH: usize = 16;
const PAIRS: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')];

/// Takes lines without comments. `a: {b: c}` becomes `a:` and, one step deeper, `b: c`.
pub(super) fn unfold<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut unfolded = Vec::new();
    let mut entry = String::new();
    let (mut margin, mut open_tables) = (0, 0_usize);
    // What ends the string, list or variable that is being read.
    let mut closer = None;
    for line in lines {
        if open_tables == 0 {
            margin = depth_of(line);
        }
        let mut end_entry = |entry: &mut String, open_tables: usize| {
            let depth = margin + open_tables.min(MAX_DEPTH);
            unfolded.push(" ".repeat(depth) + std::mem::take(entry).trim());
        };
        for letter in line.chars() {
            match letter {
                _ if closer.is_some() => {
                    closer.take_if(|it| *it == letter && !entry.ends_with('\\'));
                    entry.push(letter);
                }
                // JSON in the value of an INI setting stays whole.
                '{' if entry.trim_end().ends_with(':') && entry.rfind('{').is_none() => {
                    end_entry(&mut entry, open_tables);
                    open_tables += 1;
                }
                _ if open_tables == 0 => entry.push(letter),
                '"' | '\'' if entry.ends_with(char::is_alphanumeric) => entry.push(letter),
                ',' | '}' => {
                    end_entry(&mut entry, open_tables);
                    open_tables -= usize::from(letter == '}');
                }
                _ => {
                    closer = PAIRS.iter().find(|pair| pair.0 == letter).map(|pair| pair.1);
                    entry.push(letter);
                }
            }
        }
        if open_tables == 0 {
            end_entry(&mut entry, 0);
        }
    }
    unfolded.retain(|line| !line.trim().is_empty());
    unfolded
}

pub(super) fn depth_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
