//! Reads a connection URL. No message quotes the URL, since any part of a mistyped one may be a password.

use std::path::PathBuf;
use std::time::Duration;

use chatalog_ports::{StoreError, StoreErrorKind};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::codec::Result;

const FORM: &str = "it must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE?schema=NAME, \
                    with only known parameters, and with any @, /, ? or & in a value percent-encoded";

pub(super) struct Settings {
    pub(super) config: Config,
    pub(super) schema: String,
    pub(super) pool_size: usize,
    /// Whether the server's certificate and name are checked.
    pub(super) verifies: bool,
    pub(super) root_certificate: Option<PathBuf>,
}

pub(super) fn invalid(cause: &str) -> StoreError {
    StoreError::new(StoreErrorKind::Unreachable, "the database's URL").because(cause)
}

impl Settings {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let rest = url
            .strip_prefix("postgres://")
            .or(url.strip_prefix("postgresql://"));
        // A stray `@` would turn a part of the password into a host or a user, which errors name.
        let is_clear = |rest: &&str| {
            rest.rsplit_once('@')
                .is_none_or(|(user, _)| !user.contains(['@', '/', '?']))
        };
        rest.filter(is_clear).ok_or_else(|| invalid(FORM))?;

        let mut settings = Self {
            config: Config::new(),
            schema: "chatalog".to_owned(),
            pool_size: 8,
            verifies: false,
            root_certificate: None,
        };
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let mut others = Vec::new();
        for parameter in query.split_terminator('&') {
            others.extend(settings.take_parameter(parameter)?);
        }
        settings.config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| invalid(FORM))?;
        settings.check()?;
        if settings.verifies {
            // Otherwise a server could evade the check by offering no TLS.
            settings.config.ssl_mode(SslMode::Require);
        }

        // A holder must notice a dead connection before the server gives its leases to another.
        let config = &mut settings.config;
        config
            .keepalives(true)
            .keepalives_idle(Duration::from_secs(2));
        config
            .keepalives_interval(Duration::from_secs(1))
            .keepalives_retries(6);
        config.tcp_user_timeout(Duration::from_secs(8));
        if config.get_application_name().is_none() {
            config.application_name("chatalog");
        }
        Ok(settings)
    }

    /// Applies one of our own parameters. Returns what is left of it for the driver.
    fn take_parameter<'a>(&mut self, parameter: &'a str) -> Result<Option<&'a str>> {
        let (name, value) = parameter.split_once('=').ok_or_else(|| invalid(FORM))?;
        let value = percent_decode_str(value).decode_utf8_lossy();
        match (name, &*value) {
            ("schema", name) => name.clone_into(&mut self.schema),
            ("pool_size", size) => self.pool_size = size.parse().unwrap_or(0),
            ("sslrootcert", path) => {
                self.root_certificate = (path != "system").then(|| path.into());
                self.verifies = true;
            }
            ("sslmode", "verify-ca" | "verify-full") => {
                self.verifies = true;
                return Ok(Some("sslmode=require"));
            }
            _ => return Ok(Some(parameter)),
        }
        Ok(None)
    }

    fn check(&self) -> Result<()> {
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"_-".contains(&it);
        if !(1..=63).contains(&self.schema.len()) || !self.schema.bytes().all(is_plain) {
            Err(invalid(
                "`schema` must have 1 to 63 letters, digits, `_` and `-`",
            ))
        } else if self.config.get_dbname().is_some_and(|it| it.contains('=')) {
            // A parameter without its `?` would be named in errors.
            Err(invalid(FORM))
        } else if self.verifies && self.config.get_ssl_mode() == SslMode::Disable {
            Err(invalid("`sslrootcert` contradicts `sslmode=disable`"))
        } else if !(1..=1024).contains(&self.pool_size) {
            Err(invalid("`pool_size` must be from 1 to 1024"))
        } else if self
            .config
            .get_options()
            .is_some_and(|it| it.to_lowercase().contains("search_path"))
        {
            // Ignoring it would put all tenants into one schema.
            Err(invalid("give `schema=NAME` instead of a `search_path`"))
        } else {
            Ok(())
        }
    }

    /// Names the store in messages.
    pub(super) fn place(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().unwrap_or_default();
        format!(
            "PostgreSQL at {host}:{port}/{database} (schema {})",
            self.schema
        )
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::*;

    #[test]
    fn our_parameters_are_taken_and_the_others_passed_on() {
        let url = "postgresql://ann:s%40cret@localhost:7/app?schema=team-a&sslmode=verify-full&pool_size=5&application_name=x";
        let settings = Settings::parse(url).unwrap();
        assert_eq!(
            settings.place(),
            "PostgreSQL at localhost:7/app (schema team-a)"
        );
        assert_eq!(settings.config.get_password(), Some(&b"s@cret"[..]));
        assert_eq!(settings.config.get_ssl_mode(), SslMode::Require);
        assert_eq!(settings.config.get_application_name(), Some("x"));
        assert!(settings.verifies && settings.pool_size == 5);
        let trusting = Settings::parse("postgres://localhost/app?sslrootcert=ca.pem").unwrap();
        assert_eq!(trusting.config.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in [
            "secret",
            "mysql://ann:secret@localhost/app",
            "postgres://ann:secret",
            "postgres://ann:my@secret@localhost/app",
            "postgres://ann:my/secret@localhost/app",
            "postgres://localhost/app?password=my@secret",
            "postgres://localhost/app?password=my&secret=1",
            "postgres://ann:secret@localhost/app?schema=a%22b",
            "postgres://ann:secret@localhost/app?schema=",
            "postgres://ann:secret@localhost/app?pool_size=0",
            "postgres://localhost/app&password=secret",
            "postgres://ann:secret@localhost/app?options=-cSEARCH_PATH%3Da",
            "postgres://ann:secret@localhost/app?sslmode=disable&sslrootcert=ca.pem",
            "postgres://ann:secret@localhost/app?options=-csearch_path%3Da",
        ] {
            let error = Settings::parse(url).err().expect(url);
            assert!(
                !format!("{error} {:?}", error.source()).contains("secret"),
                "{url}"
            );
        }
    }
}
