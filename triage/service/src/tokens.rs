//! The tokens that let clients into a server.

use crate::{Error, Scope, Token, Tokens};
use rootward_store::Digest;
use std::fs::File;
use std::io::Read;

impl Tokens<'_> {
    /// Makes a token and returns its secret, of which only the hash is kept.
    pub fn add(&self, name: &str, scope: Scope) -> Result<String, Error> {
        let mut random = [0; 32];
        let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(&mut random));
        read.map_err(Error::Random)?;
        let secret = format!("rw_{}", Digest::of(&random));
        let token = Token {
            name: name.to_owned(),
            scope,
            hash: Digest::of(secret.as_bytes()),
        };
        match self.store.add_token(&token)? {
            true => Ok(secret),
            false => Err(Error::TokenExists(token.name)),
        }
    }

    /// Withdraws a token. A running server refuses it from the next request on.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        match self.store.remove_token(name)? {
            true => Ok(()),
            false => Err(Error::UnknownToken(name.to_owned())),
        }
    }

    /// Whether damage has taken every token, so that nobody may be let in without a new one.
    pub fn are_lost(&self) -> Result<bool, Error> {
        Ok(self.store.has_lost_its_tokens()?)
    }

    /// Every token, by name.
    pub fn all(&self) -> Result<Vec<Token>, Error> {
        Ok(self.store.tokens()?)
    }
}

/// The token that has this secret. Hashes are compared, so the time taken tells nothing of it.
pub fn token_with_secret<'a>(tokens: &'a [Token], secret: &str) -> Option<&'a Token> {
    let hash = Digest::of(secret.as_bytes());
    tokens.iter().find(|token| token.hash == hash)
}
