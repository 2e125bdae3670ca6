//! The tokens that a server accepts. Only their hashes are kept.

use crate::{Digest, Error, Store, key};
use serde::{Deserialize, Serialize};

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

    /// Adds a token, or returns false if its name is taken.
    pub fn add_token(&self, token: &Token) -> Result<bool, Error> {
        let key = key::token(&token.name);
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
        let existed = self.get::<Token>(&key)?.is_some();
        self.transact(|transaction| {
            transaction.remove(key.clone());
            Ok(existed)
        })
    }
}
