//! A certificate authority of the test's own.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::Setup;

impl Setup {
    /// Writes `ca.pem`, and `cert.pem` with `key.pem` for these hosts.
    pub fn certificates_for(self, hosts: &[&str]) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let hosts: Vec<_> = hosts.iter().map(|host| (*host).to_owned()).collect();
        let leaf = CertificateParams::new(hosts).unwrap().signed_by(&key, &authority).unwrap();
        self.file("ca.pem", authority.pem())
            .file("cert.pem", leaf.pem())
            .file("key.pem", key.serialize_pem())
    }
}
