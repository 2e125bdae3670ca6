//! The descriptors through which a fork server is driven.

use std::os::fd::{BorrowedFd, RawFd};

/// What a fork server is given to talk through.
#[derive(Clone, Copy, Debug)]
pub struct Channel<'a> {
    pub(crate) number: RawFd,
    pub(crate) requests: BorrowedFd<'a>,
    pub(crate) answers: BorrowedFd<'a>,
    pub(crate) segments: &'a [i32],
}

impl<'a> Channel<'a> {
    /// The program finds the two pipes at descriptor `number`, which is above 2, and at the next.
    /// Its sandbox lets it attach these segments of System V shared memory.
    pub fn new(number: u8, pipes: [BorrowedFd<'a>; 2], segments: &'a [i32]) -> Self {
        let [requests, answers] = pipes;
        Self {
            number: number.into(),
            requests,
            answers,
            segments,
        }
    }
}
