use std::fmt;

use super::json::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the input is cut off")]
    CutOff,
    #[error("invalid JSON: expected {0}")]
    Syntax(&'static str),
    #[error("invalid protobuf: {0}")]
    Protobuf(&'static str),
    #[error("nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("one object is larger than 16 MiB")]
    TooLarge,
    #[error("more than 1,000,000 objects")]
    TooMany,
    #[error("a Table has only the columns that kubectl prints. Save the objects, with kubectl get pods -o json")]
    Table,
    #[error("the dump is cut off, in the middle of a log")]
    CutOffInALog,
    #[error(
        "a log in the dump has the marks of other logs, so its end cannot be told. \
         Save it with --output-directory, and give -f that folder"
    )]
    TangledLogs,
    /// Well-formed, but not what belongs here.
    #[error("expected {0}")]
    Expected(&'static str),
}

#[derive(Debug)]
struct Detail {
    fault: Fault,
    /// Innermost first.
    path: Vec<&'static str>,
    line: Option<usize>,
}

/// Boxed, so that the results of the hot readers fit in registers.
#[derive(Debug)]
pub struct Error(Box<Detail>);

impl Error {
    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.0.fault == Fault::CutOff
    }

    #[cold]
    pub(crate) fn inside(mut self, field: &'static str) -> Self {
        self.0.path.push(field);
        self
    }

    pub(crate) fn on_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self(Box::new(Detail { fault, path: Vec::new(), line: None }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.0.fault)?;
        for (depth, field) in self.0.path.iter().rev().enumerate() {
            write!(out, "{}{field}", if depth == 0 { " in " } else { "." })?;
        }
        self.0.line.map_or(Ok(()), |line| write!(out, " at line {line}"))
    }
}

impl std::error::Error for Error {}
