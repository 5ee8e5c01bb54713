//! Stands between the operator and moto. It notes each call, and can answer in moto's place.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::moto::{Account, MOTO};
use crate::support::hosted::unique;

#[derive(Clone, Debug)]
pub struct Call {
    /// For a request that is no call to AWS, its path.
    pub action: String,
    pub method: String,
    pub target: String,
    pub headers: String,
    pub body: String,
}

pub enum Answer {
    Text(u16, String),
    /// The connection ends.
    Lost,
    /// The connection stays silent until the caller ends it.
    Withheld,
}

/// Its second argument sends a call on to moto.
type Rule = Box<dyn FnMut(&Call, &dyn Fn(&Call) -> Answer) -> Answer + Send>;

pub struct Gate {
    pub url: String,
    state: Arc<Mutex<(Vec<Call>, Rule)>>,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<String> {
        let form = self
            .target
            .split_once('?')
            .map_or(self.body.as_str(), |(_, query)| query);
        url::form_urlencoded::parse(form.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }

    pub fn access_key(&self) -> &str {
        self.header("authorization")
            .split(['=', '/'])
            .nth(1)
            .unwrap_or_default()
    }

    pub fn is_write(&self) -> bool {
        !["Describe", "List", "Assume", "Encrypt"]
            .iter()
            .any(|verb| self.action.starts_with(verb))
    }

    /// In the form of the call's service, with a request ID that is never the same.
    pub fn refused(&self, status: u16, code: &str) -> Answer {
        let (id, error) = (
            unique(),
            format!("<Error><Code>{code}</Code><Message>No.</Message></Error>"),
        );
        let body = match self.header("authorization").contains("/ec2/") {
            true => {
                format!("<Response><Errors>{error}</Errors><RequestID>{id}</RequestID></Response>")
            }
            false => format!("<ErrorResponse>{error}<RequestId>{id}</RequestId></ErrorResponse>"),
        };
        Answer::Text(status, body)
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let (lengths, others): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with("content-length"));
        let mut body = vec![
            0;
            lengths
                .first()
                .map_or(0, |line| line["content-length: ".len()..].parse().unwrap())
        ];
        reader.read_exact(&mut body).ok()?;
        let (method, target) = first.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
        let headers = others.iter().map(|line| format!("{line}\r\n")).collect();
        let body = String::from_utf8(body).unwrap();
        let call = Self {
            action: String::new(),
            method: method.into(),
            target: target.into(),
            headers,
            body,
        };
        let action = match (method, target.split('?').next()?) {
            (_, "/") => &call
                .parameter("Action")
                .unwrap_or_else(|| call.header("x-amz-target").replace("TrentService.", "")),
            (_, "/2013-04-01/hostedzone") => "ListHostedZones",
            (_, "/2013-04-01/hostedzonesbyvpc") => "ListHostedZonesByVPC",
            ("GET", path) if path.ends_with("/rrset") => "ListResourceRecordSets",
            (_, path) if path.ends_with("/rrset") => "ChangeResourceRecordSets",
            (_, path) => path,
        };
        Some(Self {
            action: action.into(),
            ..call
        })
    }
}

impl Gate {
    pub fn new(account: Account) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let rule: Rule = Box::new(|call, forward| forward(call));
        let gate = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new((Vec::new(), rule))),
        };
        let state = gate.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, account) = (state.clone(), account.clone());
                std::thread::spawn(move || serve(stream, &state, &account));
            }
        });
        gate
    }

    pub fn set(
        &self,
        rule: impl FnMut(&Call, &dyn Fn(&Call) -> Answer) -> Answer + Send + 'static,
    ) {
        self.state.lock().unwrap().1 = Box::new(rule);
    }

    pub fn open(&self) {
        self.set(|call, forward| forward(call));
    }

    pub fn refuse(&self, action: &'static str, status: u16, code: &'static str) {
        self.set(move |call, forward| {
            if call.action == action {
                call.refused(status, code)
            } else {
                forward(call)
            }
        });
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().0.clone()
    }

    pub fn calls_of(&self, action: &str) -> Vec<Call> {
        self.calls()
            .into_iter()
            .filter(|call| call.action == action)
            .collect()
    }

    pub fn forget_calls(&self) {
        self.state.lock().unwrap().0.clear();
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<(Vec<Call>, Rule)>, account: &Account) {
    let Some(call) = Call::read(&stream) else {
        return;
    };
    let forward = |call: &Call| {
        // The key of an assumed role leads moto to the role's account.
        let is_assumed = call.access_key().starts_with("ASIA");
        let account_line = if is_assumed {
            String::new()
        } else {
            format!("x-moto-account-id: {}\r\n", account.id)
        };
        let (status, body) = MOTO.exchange(
            &call.method,
            &call.target,
            &(account_line + &call.headers),
            &call.body,
        );
        Answer::Text(status, body)
    };
    let answer = {
        let (calls, rule) = &mut *state.lock().unwrap();
        calls.push(call.clone());
        rule(&call, &forward)
    };
    match answer {
        Answer::Text(status, body) => {
            let head = format!(
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            drop(stream.write_all((head + &body).as_bytes()));
        }
        Answer::Lost => {}
        Answer::Withheld => drop(stream.read(&mut [0])),
    }
}
