use subagent_protocol::Sampling;

/// Tokens below this natural log of the likeliest one's odds are left out, which spares a sort of them all.
const NEGLIGIBLE: f32 = -16.0;

/// How many tokens must repeat before it counts as a loop.
const SHORTEST_LOOP: usize = 24;

/// Picks a token by temperature and nucleus. `draw` is a random number from 0 up to 1.
///
/// Gives `None` if no token has a finite score.
pub(crate) fn sample(logits: &[f32], sampling: Sampling, draw: f32) -> Option<u32> {
    let temperature = (sampling.temperature.unwrap_or(1.0) as f32).max(f32::EPSILON);
    let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut candidates: Vec<(u32, f32)> = (0..)
        .zip(logits)
        .map(|(id, logit)| (id, (logit - best) / temperature))
        .filter(|(_, log_odds)| *log_odds > NEGLIGIBLE)
        .map(|(id, log_odds)| (id, log_odds.exp()))
        .collect();
    candidates.sort_unstable_by(|(_, left), (_, right)| right.total_cmp(left));

    let mut total = 0.0;
    for (_, weight) in &mut candidates {
        total += *weight;
        *weight = total;
    }
    let reaching = |mass: f32| candidates.iter().find(|(_, so_far)| *so_far >= mass);
    let (_, nucleus) = reaching(total * sampling.top_p.unwrap_or(1.0) as f32)?;
    reaching(nucleus * draw).map(|(id, _)| *id)
}

/// The token that would carry on a loop, if `text` ends in a passage that repeats the one before it.
///
/// A model this small, once it has said something twice, says it until the output cap.
pub(crate) fn looping_token(text: &[u32]) -> Option<u32> {
    (1..=text.len() / 2).find_map(|period| {
        let (earlier, latest) = text.split_at(text.len() - period);
        let repeated = &text[text.len().checked_sub(period.max(SHORTEST_LOOP))?..];
        earlier.ends_with(repeated).then_some(latest[0])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each token is picked over 100 even draws.
    fn counts(temperature: f64, top_p: f64) -> [u32; 4] {
        let logits = [0.1, 0.6, 0.0, 0.3].map(f32::ln);
        let sampling = Sampling::new(Some(temperature), Some(top_p));
        let mut counts = [0; 4];
        for step in 0..100 {
            counts[sample(&logits, sampling, (step as f32 + 0.5) / 100.0).unwrap() as usize] += 1;
        }
        counts
    }

    #[test]
    fn tokens_are_picked_by_their_odds() {
        assert_eq!(counts(1.0, 1.0), [10, 60, 0, 30]);
        assert_eq!(counts(0.5, 1.0), [2, 78, 0, 20]);
        assert_eq!(counts(1.0, 0.8), [0, 67, 0, 33]);
        assert_eq!(counts(0.0, 1.0), [0, 100, 0, 0]);
    }

    #[test]
    fn only_a_long_and_direct_repeat_is_a_loop() {
        let passage: Vec<u32> = (5..35).collect();
        assert_eq!(looping_token(&[&[1][..], &passage, &passage].concat()), Some(5));
        assert_eq!(looping_token(&[7, 8].repeat(13)), Some(7));
        assert_eq!(looping_token(&[7, 8].repeat(12)), None);
        assert_eq!(looping_token(&[&passage[..], &[1], &passage].concat()), None);
    }

    #[test]
    fn broken_scores_pick_nothing() {
        assert_eq!(sample(&[f32::NAN, f32::NEG_INFINITY], Sampling::default(), 0.5), None);
    }
}
