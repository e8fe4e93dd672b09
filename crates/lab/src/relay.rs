//! A slow network between a client and a server on loopback.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Result;

#[derive(Default)]
struct Network {
    delay: Mutex<Duration>,
    round_trips: AtomicUsize,
}

/// Passes connections on to another port of loopback, until the process ends.
#[derive(Clone)]
pub struct Relay {
    port: u16,
    network: Arc<Network>,
}

impl Relay {
    /// Starts a relay to `server_port`, with no delay.
    pub fn start(server_port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self { port: listener.local_addr()?.port(), network: Arc::default() };
        let network = relay.network.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // The client sees its connection close, as it would without a relay.
                let _ = connect(&client, server_port, &network);
            }
        });
        Ok(relay)
    }

    /// The port for clients.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// From now on, bytes take this long each way, on open connections too.
    pub fn set_delay(&self, delay: Duration) {
        *self.network.delay.lock() = delay;
    }

    /// How often a client has begun to send, on a new connection or after the server had answered on it.
    ///
    /// Without a delay, an early answer can split requests that were sent together, which then count twice.
    pub fn round_trips(&self) -> usize {
        self.network.round_trips.load(SeqCst)
    }
}

fn connect(client: &TcpStream, server_port: u16, network: &Arc<Network>) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let answered = Arc::new(AtomicBool::new(true));
    let (was_answered, counted) = (answered.clone(), network.clone());
    let on_request = move || {
        counted.round_trips.fetch_add(was_answered.swap(false, SeqCst).into(), SeqCst);
    };
    let on_answer = move || answered.store(true, SeqCst);
    forward(client.try_clone()?, server.try_clone()?, network.clone(), on_request, || {});
    forward(server, client.try_clone()?, network.clone(), || {}, on_answer);
    Ok(())
}

/// Reading goes on while earlier bytes are on their way, so delays do not add up.
fn forward(
    mut from: TcpStream,
    mut to: TcpStream,
    network: Arc<Network>,
    on_departure: impl Fn() + Send + 'static,
    on_arrival: impl Fn() + Send + 'static,
) {
    let (sender, on_the_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            on_departure();
            let arrival = Instant::now() + *network.delay.lock();
            if sender.send((arrival, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (arrival, bytes) in on_the_way {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            on_arrival();
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
