//! The tokens that a server accepts. Only their hashes are kept.

use crate::error::At;
use crate::layout::{publish, sync_file};
use crate::{Digest, Error, Store, key};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Write;

/// Says whether the store has tokens. It is no record, so that it outlasts the loss of them all.
const ACCESS: &str = "access";
const BY_TOKEN: &[u8] = b"tokens\n";
const TOKENLESS: &[u8] = b"no tokens\n";
/// The hash of each removed token, so that losing the write which removed one does not bring it back.
const REVOKED: &str = "revoked";

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// Sending inputs, and nothing else.
    Upload,
    /// Reading everything.
    Read,
    /// Both of those, and changing bugs.
    Manage,
}

impl Scope {
    /// Every scope.
    pub const ALL: [Self; 3] = [Self::Upload, Self::Read, Self::Manage];

    /// Whether a token of this scope may do what takes `needed`.
    pub fn allows(self, needed: Self) -> bool {
        self == needed || self == Self::Manage
    }

    /// Its name, as users write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Upload => "upload",
            Self::Read => "read",
            Self::Manage => "manage",
        }
    }
}

/// What is kept of a token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    /// Who or what it is for.
    pub name: String,
    /// What it allows.
    pub scope: Scope,
    /// The hash of its secret.
    pub hash: Digest,
}

impl Store {
    /// Every token, by name.
    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        self.scan(key::TOKENS, None, usize::MAX)
    }

    /// Whether the store has no token although nobody has removed the last one.
    pub fn has_lost_its_tokens(&self) -> Result<bool, Error> {
        Ok(self.tokens()?.is_empty() && self.should_have_tokens()?)
    }

    /// Adds a token, or returns false if its name is taken.
    pub fn add_token(&self, token: &Token) -> Result<bool, Error> {
        let key = key::token(&token.name);
        self.note_access(true)?;
        self.transact(|transaction| match transaction.get::<Token>(&key)? {
            Some(old) => Ok(old == *token),
            None => {
                transaction.put(key.clone(), token);
                Ok(true)
            }
        })
    }

    /// Removes a token, or returns false if there is none of this name.
    pub fn remove_token(&self, name: &str) -> Result<bool, Error> {
        let key = key::token(name);
        let Some(token) = self.get::<Token>(&key)? else {
            return Ok(false);
        };
        self.remove(&[key])?;
        let path = self.layout.join(REVOKED);
        let file = File::options().append(true).create(true).open(&path);
        let line = format!("{}\n", token.hash);
        (file.and_then(|mut file| file.write_all(line.as_bytes()))).at(&path)?;
        sync_file(&path)?;
        if self.tokens()?.is_empty() {
            self.note_access(false)?;
        }
        Ok(true)
    }

    /// Removes tokens that have come back, and makes the note for a store that lacks it.
    pub(crate) fn update_access(&self) -> Result<(), Error> {
        let revoked = fs::read(self.layout.join(REVOKED)).unwrap_or_default();
        let revoked = String::from_utf8_lossy(&revoked);
        for token in self.tokens()? {
            if revoked.contains(&token.hash.to_string()) {
                self.transact(|transaction| {
                    let key = key::token(&token.name);
                    if transaction.get::<Token>(&key)?.as_ref() == Some(&token) {
                        transaction.remove(key);
                    }
                    Ok(())
                })?;
            }
        }
        self.note_access(self.should_have_tokens()? || !self.tokens()?.is_empty())
    }

    fn should_have_tokens(&self) -> Result<bool, Error> {
        match self.noted_access() {
            Some(has_tokens) => Ok(has_tokens),
            // Whatever was lost may have been a token.
            None => Ok(!self.losses()?.is_empty()),
        }
    }

    fn noted_access(&self) -> Option<bool> {
        match &*fs::read(self.layout.join(ACCESS)).ok()? {
            BY_TOKEN => Some(true),
            TOKENLESS => Some(false),
            _ => None,
        }
    }

    fn note_access(&self, has_tokens: bool) -> Result<(), Error> {
        if self.noted_access() == Some(has_tokens) {
            return Ok(());
        }
        let (mut draft, path) = (self.layout.draft(0o666)?, self.layout.join(ACCESS));
        let text = if has_tokens { BY_TOKEN } else { TOKENLESS };
        draft.as_file_mut().write_all(text).at(&path)?;
        publish(draft, &path)
    }
}
