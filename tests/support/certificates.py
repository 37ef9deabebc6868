"""Throw-away certificates and a password for a guarded mosquitto listener."""

import subprocess

PASSWORD = "correct-horse-7"


def guarded_listener(folder):
    """Write `ca`, `server`, `client` and an unrelated `stranger`, each .pem and .key. Returns mosquitto's lines."""

    def run(command):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    authority = "-addext keyUsage=keyCertSign,digitalSignature"
    for name, options in {"ca": authority, "stranger": authority, "server": signed, "client": signed}.items():
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        run(f"openssl req -x509 {key} -out {name}.pem -subj /CN={name} -days 2 {options}")
    run("openssl pkey -in client.key -aes128 -passout pass:locked -out encrypted.key")
    run(f"mosquitto_passwd -b -c passwords hall {PASSWORD}")
    files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.key", "password_file": "passwords"}
    return ["require_certificate true", *(f"{setting} {folder / name}" for setting, name in files.items())]
