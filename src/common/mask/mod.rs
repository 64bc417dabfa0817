//! The one place that knows what a secret is. Logs mask what it finds, and a draft that holds
//! one is not sent.
//!
//! A log can afford to hide any value that is named like a secret. A draft is stopped only by a
//! credible one, since a note may well say `password: must be hashed`.

mod forms;
mod known;

use std::ops::Range;

pub use known::{learn, learn_environment, learn_file};

const MASK: &str = "[masked]";

/// The text with everything hidden that is a secret or is named like one.
pub fn mask(text: &str) -> String {
    hide(text, forms::find(text).into_iter().map(|found| found.range))
}

/// As [`mask`], but prose and code about secrets stay readable.
pub fn mask_credible(text: &str) -> String {
    hide(text, credible(text))
}

/// Whether [`mask_credible`] would hide anything.
pub fn holds_secret(text: &str) -> bool {
    credible(text).next().is_some() || !known::find(text).is_empty()
}

/// The owner's own secrets in the text, and not what only looks like one.
pub fn known_secrets(text: &str) -> impl Iterator<Item = &str> {
    known::find(text).into_iter().map(|range| &text[range])
}

fn credible(text: &str) -> impl Iterator<Item = Range<usize>> {
    forms::find(text).into_iter().filter(|found| found.is_credible).map(|found| found.range)
}

fn hide(text: &str, by_form: impl Iterator<Item = Range<usize>>) -> String {
    let mut hidden: Vec<Range<usize>> = by_form.chain(known::find(text)).collect();
    hidden.sort_by_key(|range| range.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for range in hidden {
        if range.start >= copied {
            masked.push_str(&text[copied..range.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(range.end);
    }
    masked + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_stays() {
        let token = format!("ghp_{}", "A1".repeat(18));
        for (text, masked) in [
            (&*format!("echo {token} | x"), "echo [masked] | x"),
            ("DB_PASSWORD='a b' make", "DB_PASSWORD='[masked]' make"),
            ("tool --token abc --x", "tool --token [masked] --x"),
            (r#"{"api_key": "abc"}"#, r#"{"api_key": "[masked]"}"#),
            ("-H 'Authorization: token abc' u", "-H 'Authorization: [masked]' u"),
            ("DB_PASS=abc curl -u me:abc x", "DB_PASS=[masked] curl -u me:[masked] x"),
            ("mkdir -p a; mysql -pabc", "mkdir -p a; mysql -p[masked]"),
            ("https://me:pw@host/x", "https://[masked]@host/x"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc", "[masked]"),
            ("grep token ssh://git@host/é", "grep token ssh://git@host/é"),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn a_value_that_could_be_a_secret_is_both_masked_and_stopped() {
        let (hex, mixed) = ("0123456789abcdef".repeat(2), "aB3/xY".repeat(6));
        for (around, value) in [
            ("use {}", &*format!("glpat-{}", "x9".repeat(10))),
            ("it is _{}_", &format!("ghp_{}", "qz".repeat(18))),
            ("-H 'Authorization: token {}'", &hex),
            ("aws_secret_access_key = {}", &mixed),
            ("The API key is `{}`.", &mixed),
            ("It fails with `DB_PASS={}`.", "Vq7hT2mZx9Lw"),
            ("MYSQL_PASSWORD={} make", "correcthorsebattery"),
            ("SMTP_AUTH={}", "Summer2026!"),
            ("password = \"{}\"", "hunter2hunter2"),
            ("{\"client_secret\": \"{}\"}", "s3cretvalue"),
            ("postgres://app:{}@db.internal/shop", "Tr0ub4dor3"),
            ("curl -u me:{} x", "Tr0ub4dor3"),
            ("run --password {} now", "Tr0ub4dor3"),
            ("Authorization: Basic {}", "bWU6aHVudGVyMmh1bnRlcjI="),
        ] {
            let text = around.replace("{}", value);
            assert!(holds_secret(&text), "{text}");
            assert!(!(mask(&text) + &mask_credible(&text)).contains(value), "{text}");
        }
    }

    #[test]
    fn prose_and_code_about_secrets_stop_nothing() {
        for text in [
            "password: must be hashed; see npm_config_registry_override",
            "Fixed in 0123456789abcdef0123456789abcdef.",
            "token = compute_sha256_of_the_payload()",
            "secret: config/v1/production/database",
            "Get the token tokenForOAuth2ClientCredentials returns.",
            "connect(password=settings.db_password, token=oauth2Token)",
            "API_TOKEN=$API_TOKEN or API_TOKEN=${{ secrets.TOKEN }} or API_KEY=<your key>",
            "API_KEY=your-api-key, SORT_KEY=created_at, SECRET_KEY=os.environ[\"KEY\"]",
            "postgres://postgres:postgres@localhost and https://user:${PASSWORD}@host",
            "token = \"expired-token\"; Authorization: Bearer <token>",
            "`--password` shows in ps, so pass --token through-a-file. Basic authentication.",
            "After the login -probably- it fails. docker run -u 1000:1000",
            "DB_PASSWORD=[masked]",
        ] {
            assert!(!holds_secret(text), "{text}: {}", mask_credible(text));
        }
    }

    #[test]
    fn a_files_secrets_are_known_wherever_they_turn_up() {
        learn_file(
            "\u{feff}export MAIL_PASS='open sesame now' # ours\r\nPORT=12345678\r\n\
             URL=mysql://app:lettersonlypw@db/x\nSENTRY=Zk3Fq9Lm2Xw7Rt5Yb8Nc\n\
             POSTGRES_PASSWORD=postgres\n  \"apiKey\": \"in-a-json-file\",\nsecret: in-a-yaml-file\n",
        );
        for value in [
            "open sesame now",
            "lettersonlypw",
            "Zk3Fq9Lm2Xw7Rt5Yb8Nc",
            "in-a-json-file",
            "in-a-yaml-file",
        ] {
            assert_eq!(mask(&format!("got x{value}.")), "got x[masked].");
        }
        assert!(!holds_secret("postgres listens on 12345678"));
    }

    #[test]
    fn a_name_tells_whether_its_value_is_secret() {
        let secret = [
            ("SECRET_KEY_BASE", "tr0ub4dor&3xyz"),
            ("API_TOKEN_PROD", "prod-1234-abcd"),
            ("GH_PAT", "a-personal-one"),
            ("db_pass", "horse-staple"),
            ("adminPasswordProd", "Autumn2026!x"),
        ];
        let public = [
            ("APP_ID", "3f2a9c1e-77b4-4d0a-9e51-0c6d2b8f4a13"),
            ("SECRET_NAME", "prod-db-2024"),
            ("TOKEN_EXPIRY", "86400000"),
            ("PASSWORD_MIN_POLICY", "standard"),
            ("TOKEN_URL", "https://login.example/oauth2/token"),
        ];
        for (name, value) in secret.iter().chain(&public) {
            learn_file(&format!("{name}={value}"));
            let is_known = known_secrets(&format!("it is {value}")).next().is_some();
            assert_eq!(is_known, secret.contains(&(name, value)), "{name}");
        }
    }

    #[test]
    fn a_short_value_counts_after_its_name() {
        learn_file("PIN_PASSWORD=s3cr3t!\nDJANGO_SECRET=insecure\nUSE_AUTH=true");
        let known = |text: &str| known_secrets(text).count();
        assert_eq!(known("PIN_PASSWORD='s3cr3t!' DJANGO_SECRET: insecure"), 1);
        assert_eq!(known("s3cr3t! is insecure, USE_AUTH=true"), 0);
    }
}
