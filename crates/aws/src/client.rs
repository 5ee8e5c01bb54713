//! Who calls, and with which credentials at the moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::credentials::{self, Credentials};
use crate::request::Request;
use crate::sts::{self, Role};
use crate::transport::{Transport, document};
use crate::xml::Element;
use crate::{Kind, Result, Variables};

pub struct Session {
    transport: Transport,
    /// By role, with the process's own under `None`. Locked while they are renewed, so that is done once.
    credentials: Mutex<BTreeMap<Option<String>, Credentials>>,
}

pub struct Client<'a> {
    session: &'a Session,
    pub(crate) region: &'a str,
    identity: Identity,
}

enum Identity {
    /// The process's own, or a role that it assumes.
    Renewed(Option<String>),
    Fixed(Credentials),
}

impl Session {
    pub fn new(variables: Variables) -> Self {
        Self {
            transport: Transport::new(variables),
            credentials: Mutex::default(),
        }
    }

    /// An empty region stands for that of the variables.
    pub fn client<'a>(&'a self, region: &'a str) -> Client<'a> {
        let variables = &self.transport.variables;
        let usual = variables
            .get("AWS_REGION")
            .or(variables.get("AWS_DEFAULT_REGION"));
        let region = usual.filter(|_| region.is_empty()).unwrap_or(region);
        Client {
            session: self,
            region,
            identity: Identity::Renewed(None),
        }
    }

    async fn credentials(&self, region: &str, role: &Option<String>) -> Result<Credentials> {
        let mut known = self.credentials.lock().await;
        known.retain(|_, credentials| credentials.renew_at > Timestamp::now());
        if let Some(credentials) = known.get(role) {
            return Ok(credentials.clone());
        }
        let own = match known.get(&None) {
            Some(own) => own.clone(),
            None => credentials::find(&self.transport, region).await?,
        };
        known.insert(None, own.clone());
        let Some(arn) = role else { return Ok(own) };
        let assumed = sts::assume(&self.transport, region, &Role::new(arn), &own).await?;
        known.insert(role.clone(), assumed.clone());
        Ok(assumed)
    }
}

impl Client<'_> {
    /// An empty ARN leaves the process's own identity.
    pub fn assuming(self, role: &str) -> Self {
        Self {
            identity: Identity::Renewed((!role.is_empty()).then(|| role.into())),
            ..self
        }
    }

    /// With credentials that are made now. Older ones would hide that no new ones can be had.
    pub async fn afresh(self) -> Result<Self> {
        let credentials = credentials::find(&self.session.transport, self.region).await?;
        Ok(Self {
            identity: Identity::Fixed(credentials),
            ..self
        })
    }

    pub async fn with_web_identity(self, role: &str, token: &str) -> Result<Self> {
        let credentials = sts::redeem(
            &self.session.transport,
            self.region,
            &Role::new(role),
            token,
        )
        .await?;
        Ok(Self {
            identity: Identity::Fixed(credentials),
            ..self
        })
    }

    /// Those with which a request would be signed now.
    pub async fn credentials(&self) -> Result<Credentials> {
        match &self.identity {
            Identity::Renewed(role) => self.session.credentials(self.region, role).await,
            Identity::Fixed(credentials) => Ok(credentials.clone()),
        }
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.session.transport.variables
    }

    pub(crate) async fn send(&self, request: &Request) -> Result<String> {
        let credentials = self.credentials().await?;
        let outcome = self
            .session
            .transport
            .send(request, self.region, Some(&credentials))
            .await;
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind == Kind::Expired)
        {
            self.session.credentials.lock().await.clear();
        }
        outcome
    }

    pub(crate) async fn ask(&self, request: &Request) -> Result<Element> {
        document(request.action, &self.send(request).await?)
    }
}
