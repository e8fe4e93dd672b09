//! Small named texts that live beside the sessions, such as profiles.

/// A text with a key that is unique in its collection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Document {
    /// The collection, such as `profile/main`.
    pub collection: String,
    /// The key.
    pub key: String,
    /// The text.
    pub body: String,
}

impl Document {
    /// A document with these fields.
    pub fn new(
        collection: impl Into<String>,
        key: impl Into<String>,
        body: impl Into<String>,
    ) -> Self {
        Self { collection: collection.into(), key: key.into(), body: body.into() }
    }
}

/// One change to the documents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DocumentEdit {
    /// Adds a document, on condition that its key is free.
    Insert(Document),
    /// Adds or overwrites a document.
    Put(Document),
    /// Removes a document, on condition that it is stored with exactly this body.
    Remove(Document),
}

/// Selects documents of one collection.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DocumentQuery {
    /// The collection.
    pub collection: String,
    /// Only this key.
    pub key: Option<String>,
    /// Only keys after this one.
    pub after: Option<String>,
    /// At most this many.
    pub limit: Option<u32>,
}

impl DocumentQuery {
    /// A whole collection.
    pub fn all(collection: impl Into<String>) -> Self {
        Self { collection: collection.into(), ..Self::default() }
    }

    /// One document.
    pub fn one(collection: impl Into<String>, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..Self::all(collection) }
    }
}
