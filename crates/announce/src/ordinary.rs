//! Values that stand where a secret belongs, but that ordinary text holds too.

const SHORTEST_SECRET: usize = 6;
const LONGEST_WORD: usize = 13;
const LONGEST_NUMBER: usize = 9;

/// The words that placeholders are made of, as in `sk-no-key-required` and `YOUR_API_KEY_HERE`.
const PLACEHOLDER_WORDS: &str = "a access an anthropic ant any anything api apikey auth bar bearer change changeme \
    client default dummy empty example fake foo goes here ignored insert key llama lm lmstudio local me my na needed \
    no none not null ollama openai pass passwd password placeholder proj pwd redacted replace required sample secret \
    set sk some studio test the this todo token unused used user value vllm your";

/// Whether masking `value` would mangle text that has nothing to do with it.
pub(crate) fn is_ordinary(value: &str) -> bool {
    let is_number = value.len() <= LONGEST_NUMBER && value.chars().all(|c| c.is_ascii_digit());
    value.len() < SHORTEST_SECRET
        || is_number
        || is_word(value)
        || is_placeholder(value)
        || is_path(value)
}

/// Whether `value` could be said aloud as one word, as `postgres` can. No list has the names of all products.
pub(crate) fn is_word(value: &str) -> bool {
    let is_one_case = value.chars().skip(1).all(|c| c.is_ascii_lowercase())
        || value.chars().all(|c| c.is_ascii_uppercase());
    if value.len() > LONGEST_WORD
        || !is_one_case
        || !value.starts_with(|c: char| c.is_ascii_alphabetic())
    {
        return false;
    }
    let is_vowel = |c: char| "aeiouy".contains(c.to_ascii_lowercase());
    value.contains(is_vowel) && value.split(is_vowel).all(|consonants| consonants.len() <= 4)
}

/// Whether `value` only shows where a secret would go.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let mut parts = value.split(|c: char| !c.is_alphanumeric());
    let is_filler = |part: &str| {
        part.chars().all(|c| c.eq_ignore_ascii_case(&'x'))
            || PLACEHOLDER_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(part))
    };
    let is_bracketed = value.starts_with('<') && value.ends_with('>');
    is_bracketed || parts.all(is_filler)
}

/// A setting such as `SSH_KEY` may name the file that holds the secret. Base64 has slashes too, but no dots.
pub(crate) fn is_path(value: &str) -> bool {
    let is_from_here = ["~/", "./", "../"].iter().any(|start| value.starts_with(start));
    let is_absolute = value.starts_with('/')
        && (value.contains('.') || value.split('/').skip(1).take(2).all(is_word));
    is_from_here || is_absolute
}
