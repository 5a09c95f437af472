/// Whether a condition holds. An allow needs `Yes`; every other rule applies unless it is `No`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// Only an act that this server never saw could make it hold.
    Unseen,
    /// It cannot be evaluated, or it holds in part.
    Unknown,
    Yes,
}

impl Truth {
    pub fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::No { self } else { self.min(other()) }
    }

    pub fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::Yes;
        for truth in truths {
            all = all.min(truth);
            if all == Self::No {
                break;
            }
        }
        all
    }

    pub fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(truths.into_iter().map(|truth| !truth))
    }

    /// What the items of a list agree on. So an allow needs every item, and a deny only one.
    pub fn unanimous(truths: impl IntoIterator<Item = Self>) -> Self {
        let agreed = truths.into_iter().reduce(|a, b| if a == b { a } else { Self::Unknown });
        agreed.unwrap_or(Self::Unknown)
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            open => open,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for Truth {
    fn from(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unknown, Self::from)
    }
}
