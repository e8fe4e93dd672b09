//! A slow network between a client and a server on loopback.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Result;

type Delay = Arc<Mutex<Duration>>;

/// Passes connections on to another port of loopback, until the process ends.
pub struct Relay {
    port: u16,
    delay: Delay,
}

impl Relay {
    /// Starts a relay to `server_port`, with no delay.
    pub fn start(server_port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self { port: listener.local_addr()?.port(), delay: Delay::default() };
        let delay = relay.delay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // The client sees its connection close, as it would without a relay.
                let _ = connect(&client, server_port, &delay);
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
        *self.delay.lock() = delay;
    }
}

fn connect(client: &TcpStream, server_port: u16, delay: &Delay) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    for (from, to) in [(client, &server), (&server, client)] {
        to.set_nodelay(true)?;
        forward(from.try_clone()?, to.try_clone()?, delay.clone());
    }
    Ok(())
}

/// Reading goes on while earlier bytes are on their way, so delays do not add up.
fn forward(mut from: TcpStream, mut to: TcpStream, delay: Delay) {
    let (sender, on_the_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let arrival = Instant::now() + *delay.lock();
            if sender.send((arrival, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (arrival, bytes) in on_the_way {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
