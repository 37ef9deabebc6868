"""What is typical of data halls, and how much they differ."""

from dataclasses import dataclass

AIR_KJ_M3K = 1.2


@dataclass(frozen=True, slots=True)
class Constants:
    """Where the filter starts. A `_spread` is the standard deviation of a constant's logarithm between rooms."""

    volume_per_rack_m3: float = 12.0  # where the site file gives no volume
    air_mass: float = 1.0  # the air and light fittings that follow it, over the air alone
    air_mass_spread: float = 0.4
    cold_zone_share: float = 0.12  # of the air: what must be flushed before the inlets change
    server_rise_c: float = 13.0
    server_flow_spread: float = 0.3
    server_effectiveness: float = 0.8
    server_lag_s: float = 420.0
    server_lag_spread: float = 0.4
    wall_w_m2k: float = 5.0
    wall_spread: float = 0.5
    wall_lag_s: float = 4000.0
    probe_lag_s: float = 25.0
    probe_lag_spread: float = 0.45
    return_lag_s: float = 25.0
    supply_lag_s: float = 20.0
    coil_lag_s: float = 250.0  # how long a unit that has lost its chiller still cools
    coil_lag_spread: float = 0.6
    capacity_spread: float = 0.15

    # The airflow below which inlets draw exhaust: between the servers' own draw and what the fans were set to give.
    demand_over_servers: float = 1.4
    demand_trust: float = 0.6
    demand_trust_when_short: float = 1.0  # added for each share of exhaust that the inlets already draw
    demand_spread: float = 0.25
    demand_knee: float = 4.0

    # How racks differ from their mean after the airflow changes.
    rack_contrast: float = 1.5
    rack_nearness: float = 1.0
    rack_share_sd: float = 0.25
    rack_share_sd_still: float = 0.02
    rack_share_kept: float = 0.15
    rack_lag_s: float = 42.0
    rack_wander: float = 0.01  # of a rack's share, per root minute, after a change
    rack_noise_c: float = 0.1

    # What the balance gets wrong, per root minute, after a change.
    reading_noise_c: float = 0.06
    return_noise_c: float = 0.5
    heat_wander: float = 0.05
    share_wander: float = 0.015
    air_wander_c: float = 0.1
    setpoint_wander_c: float = 0.1
    drift_wander_c_min: float = 0.01
    drift_lasts_s: float = 900.0
    rise_error: float = 0.05  # of the forecast rise, beyond what the constants' spreads explain
    band_scale: float = 1.0
