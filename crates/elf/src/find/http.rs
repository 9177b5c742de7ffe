//! One GET request, over HTTP or HTTPS. It trusts the certificates that the system trusts.

use std::io::{self, Read};
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The body, or [`io::ErrorKind::NotFound`] if the server has no such file.
pub fn get(url: &str, connect_timeout: Duration) -> io::Result<impl Read + use<>> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let cryptography = rustls::crypto::ring::default_provider();
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(roots))
        .unversioned_rustls_crypto_provider(cryptography.into());
    let config = ureq::Agent::config_builder()
        .user_agent(concat!("dwindle/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(connect_timeout))
        .tls_config(tls.build());
    match ureq::Agent::from(config.build()).get(url).call() {
        Ok(response) => Ok(response.into_body().into_reader()),
        Err(ureq::Error::StatusCode(404)) => Err(io::ErrorKind::NotFound.into()),
        Err(error) => Err(io::Error::other(error.to_string())),
    }
}
