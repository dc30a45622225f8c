format: 1
name: with_site
duration: 3
site:
  - {time: 0.5, permit: false, temperature: 85.5}
  - time: 1.5
    emergency_stop: true
    silent: [battery]
  - {time: 2, emergency_stop: false, battery: 0.5, arm: true}
