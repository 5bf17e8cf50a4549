//! Reads the files under `/proc/PID/net`, which tell of the whole pod.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

fn lines(file: &[u8]) -> std::str::Lines<'_> {
    std::str::from_utf8(file).unwrap_or_default().lines()
}

/// The bytes moved, as `dev` has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// On every interface. Those on the loopback count once.
    pub all: u64,
    pub loopback: u64,
}

pub fn parse_traffic(file: &[u8]) -> Option<Traffic> {
    let mut interfaces = lines(file).filter_map(|line| line.rsplit_once(':')).peekable();
    interfaces.peek()?;
    interfaces.try_fold(Traffic::default(), |Traffic { all, loopback }, (name, counters)| {
        let mut counters = counters.split_ascii_whitespace();
        let (received, sent): (u64, u64) = (counters.next()?.parse().ok()?, counters.nth(7)?.parse().ok()?);
        let (sent, loopback) = if name.trim() == "lo" { (0, received) } else { (sent, loopback) };
        Some(Traffic { all: all.wrapping_add(received).wrapping_add(sent), loopback })
    })
}

/// What `snmp` says of TCP and UDP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transport {
    /// Connections that have come in.
    pub accepted: u64,
    /// Those that it has tried in vain.
    pub refused: u64,
    /// Segments and datagrams, both ways.
    pub packets: u64,
}

pub fn parse_transport(file: &[u8]) -> Option<Transport> {
    // Each protocol has a line of names, and then a line of values.
    let sum = |protocol: &str, names: &[&str]| {
        let mut rows = lines(file).filter(|line| line.starts_with(protocol)).map(str::split_ascii_whitespace);
        let mut named = rows.next()?.zip(rows.next()?).filter(|(name, _)| names.contains(name));
        named.try_fold(0, |total: u64, (_, value)| Some(total.wrapping_add(value.parse().ok()?)))
    };
    let (segments, datagrams) = (sum("Tcp:", &["InSegs", "OutSegs"])?, sum("Udp:", &["InDatagrams", "OutDatagrams"])?);
    let (accepted, refused) = (sum("Tcp:", &["PassiveOpens"])?, sum("Tcp:", &["AttemptFails"])?);
    Some(Transport { accepted, refused, packets: segments.wrapping_add(datagrams) })
}

/// The datagrams over IPv6, both ways, from `snmp6`. The segments of `snmp` are those of both versions.
pub fn parse_udp6(file: &[u8]) -> u64 {
    let counters = lines(file).filter_map(|line| line.split_once(char::is_whitespace));
    let datagrams = counters.filter(|(name, _)| matches!(*name, "Udp6InDatagrams" | "Udp6OutDatagrams"));
    datagrams.filter_map(|(_, count)| count.trim().parse().ok()).fold(0, u64::wrapping_add)
}

/// The far end of each established connection, from `tcp` or `tcp6`.
pub fn parse_peers(file: &[u8]) -> impl Iterator<Item = SocketAddr> {
    const ESTABLISHED: &str = "01";
    lines(file).filter_map(|line| {
        let mut fields = line.split_ascii_whitespace().skip(2);
        let (address, port) = fields.next()?.split_once(':').filter(|_| fields.next() == Some(ESTABLISHED))?;
        // Words of 32 bits, each in the machine's byte order.
        let word =
            |place: usize| Some(u32::from_str_radix(address.get(8 * place..8 * place + 8)?, 16).ok()?.to_ne_bytes());
        let address = if address.len() == 8 {
            IpAddr::from(Ipv4Addr::from(word(0)?))
        } else {
            let bytes: [u8; 16] = [word(0)?, word(1)?, word(2)?, word(3)?].concat().try_into().ok()?;
            Ipv6Addr::from(bytes).to_canonical()
        };
        Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
    })
}
