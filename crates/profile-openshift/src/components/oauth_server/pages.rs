//! The pages that a browser sees. They are templates for Go's `html/template`.

use anyhow::Context;
use hostplane_api::control_plane::{LocalReference, OAuthTemplates};
use hostplane_engine::kinds;
use hostplane_objects::Volume;

use crate::component::Parts;
use crate::components::spec::named;
use crate::config::Config;
use crate::objects::secret;

pub struct Page {
    /// Under `templates`, in the spec and in the server's configuration.
    pub field: &'static str,
    users: fn(&OAuthTemplates) -> &Option<LocalReference>,
    folder: &'static str,
    file: &'static str,
    /// What the name of our own Secret calls it.
    purpose: &'static str,
    /// What follows [`HEAD`].
    rest: &'static str,
}

const HEAD: &str = include_str!("pages/head.html");

pub const PAGES: [Page; 3] = [
    Page {
        field: "login",
        users: |all| &all.login,
        folder: "login",
        file: "login.html",
        purpose: "login",
        rest: include_str!("pages/login.html"),
    },
    Page {
        field: "providerSelection",
        users: |all| &all.provider_selection,
        folder: "providers",
        file: "providers.html",
        purpose: "provider-selection",
        rest: include_str!("pages/providers.html"),
    },
    Page {
        field: "error",
        users: |all| &all.error,
        folder: "error",
        file: "errors.html",
        purpose: "error",
        rest: include_str!("pages/errors.html"),
    },
];

impl Page {
    pub fn folder(&self) -> String {
        format!("/etc/kubernetes/secrets/templates/{}", self.folder)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.file)
    }

    /// Plans our own page. The volume shows the user's if there is one.
    pub fn plan(&self, config: &Config, parts: &mut Parts) -> anyhow::Result<Volume> {
        let own = format!("{}-default-{}-template", parts.name, self.purpose);
        parts.add(secret(&own, &[(self.file, &[HEAD, self.rest].concat())]));
        let field = format!("configuration.oauth.templates.{}", self.field);
        let templates = config
            .oauth_settings()
            .and_then(|oauth| oauth.templates.as_ref());
        let shown = match templates.and_then(|all| named((self.users)(all))) {
            None => &own,
            Some(users) => {
                // No new pod could start, and the old one would be gone.
                config
                    .live
                    .entry(&kinds::SECRET.named(users), self.file)
                    .context(format!("spec.{field}"))?;
                users
            }
        };
        Ok(Volume::secret(shown).named(&format!("{}-template", self.folder)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The fields that a page reads, with those of a list's items as `.LIST.FIELD`.
    fn fields(page: &str) -> BTreeSet<String> {
        let (mut found, mut scopes) = (BTreeSet::new(), vec![""]);
        for action in page
            .split("{{")
            .skip(1)
            .map(|rest| rest.split_once("}}").unwrap().0)
        {
            let scope = *scopes.last().unwrap();
            match action.split_whitespace().collect::<Vec<_>>()[..] {
                ["end"] => drop(scopes.pop()),
                ["range", list] => scopes.push(list),
                ["if", field] => {
                    scopes.push(scope);
                    found.insert(format!("{scope}{field}"));
                }
                [field] => {
                    found.insert(
                        field
                            .strip_prefix('$')
                            .map_or(format!("{scope}{field}"), Into::into),
                    );
                }
                _ => panic!("unknown action {action}"),
            }
        }
        assert_eq!(scopes, [""], "each block needs one end");
        found
    }

    #[test]
    fn each_page_reads_all_that_the_server_demands_and_only_what_it_passes() {
        let demanded = [
            ".Action .Error .Names.CSRF .Names.Password .Names.Then .Names.Username .Values.CSRF .Values.Then \
             .Values.Username",
            ".Providers.Name .Providers.URL",
            ".Error",
        ];
        let translated = [
            "Error",
            "LogIn",
            "LogInToYourAccount",
            "LogInWith",
            "Password",
            "Username",
        ];
        for (page, demanded) in PAGES.iter().zip(demanded) {
            let text = [HEAD, page.rest].concat();
            let mut read = fields(&text);
            read.retain(|field| {
                !field
                    .strip_prefix(".Locale.")
                    .is_some_and(|key| translated.contains(&key))
            });
            assert_eq!(Vec::from_iter(read).join(" "), demanded, "{}", page.file);
            assert!(
                ["//", "<script", "url("]
                    .iter()
                    .all(|outside| !text.contains(outside)),
                "{}",
                page.file
            );
        }
    }

    #[test]
    fn the_form_sends_each_value_under_its_own_name_and_labels_what_is_typed() {
        let form = PAGES[0].rest;
        for field in ["CSRF", "Then", "Username"] {
            assert!(form.contains(&format!(
                r#"name="{{{{ .Names.{field} }}}}" value="{{{{ .Values.{field} }}}}""#
            )));
        }
        for input in form
            .lines()
            .filter(|line| line.starts_with("<input") && !line.contains("hidden"))
        {
            let id = input
                .split_once("id=")
                .unwrap()
                .1
                .split(' ')
                .next()
                .unwrap();
            assert!(form.contains(&format!("<label for={id}>")), "{input}");
        }
    }
}
