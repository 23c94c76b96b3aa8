//! Reads and answers the first card of the console, over HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::project::*;

pub(crate) struct Cards {
    _console: Running,
    address: String,
    prefix: String,
    cookie: String,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no {start} in {text}"));
    rest.split_once(end).unwrap().0
}

/// What a person reads of `markup`. It counts as having run, so that it has `expect`.
fn words(markup: &str) -> Ran {
    let out: String =
        markup.split('<').map(|it| it.split_once('>').map_or(it, |it| it.1)).collect();
    let out = out.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">");
    Ran { status: 0, out, err: String::new() }
}

impl Cards {
    pub(crate) fn of(project: &Project) -> Self {
        let mut command = project.command("console --no-open");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, ticket) = link.strip_prefix("http://").unwrap().split_once('/').unwrap();
        let (address, prefix) = (address.to_owned(), "/".to_owned());
        let mut cards = Self { _console: Running(child), address, prefix, cookie: String::new() };
        let welcome = cards.ask("GET", ticket, "");
        between(&welcome, "location: ", "requests").clone_into(&mut cards.prefix);
        between(&welcome, "set-cookie: ", ";").clone_into(&mut cards.cookie);
        cards
    }

    fn ask(&self, method: &str, page: &str, form: &str) -> String {
        let Self { address, prefix, cookie, .. } = self;
        let request = format!(
            "{method} {prefix}{page} HTTP/1.0\r\nhost: {address}\r\norigin: http://{address}\r\n\
             cookie: {cookie}\r\ncontent-type: application/x-www-form-urlencoded\r\n\
             content-length: {}\r\n\r\n{form}",
            form.len()
        );
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    pub(crate) fn markup(&self) -> String {
        let page = self.ask("GET", "requests", "");
        format!("<article{}", between(&page, "<article", "</article>"))
    }

    pub(crate) fn read(&self) -> Ran {
        words(&self.markup())
    }

    /// Gives the page that tells how it went.
    pub(crate) fn answer(&self, verb: &str, fields: &str) -> Ran {
        let form = format!("shown={}&{fields}", between(&self.markup(), "id=\"request-", "\""));
        let page = between(&self.ask("POST", verb, &form), "location: ", "\r").to_owned();
        words(&self.ask("GET", &page, ""))
    }
}
