blueprint:
  name: Seesay alert
  description: Notifies a phone of a camera's alerts, each with its text and picture. A tap opens the replay in Seesay.
  domain: automation
  homeassistant:
    min_version: 2024.11.0 # the first with MQTT device discovery
  input:
    camera:
      name: Camera
      selector:
        device:
          filter:
            integration: mqtt
            manufacturer: Seesay
    phone:
      name: Phone
      description: It must have the Home Assistant app.
      selector:
        device:
          filter:
            integration: mobile_app
    address:
      name: Seesay's address
      description: As the phone's browser reaches it, such as `https://seesay.example.com`.
      selector:
        text:
          type: url

# Two rules can fire on one frame, and alerts that have waited come together.
mode: queued
max: 1000

triggers:
  - trigger: device
    domain: mqtt
    device_id: !input camera
    type: alert
    subtype: any rule

variables:
  camera: !input camera
  phone: !input phone
  address: !input address
  link: >-
    {% set event_id = trigger.payload_json.event_id %}
    {{ address.strip().rstrip('/') ~ ('/#event/' ~ event_id | urlencode if event_id else '') }}
  # The Android app reads a title and a message as HTML, and a written \n as a line break.
  escapes: >-
    {{ {} if is_device_attr(phone, 'manufacturer', 'Apple')
       else {'&': '&amp;', '<': '&lt;', '>': '&gt;', '\\': '&#92;'} }}

actions:
  - domain: mobile_app
    type: notify
    device_id: !input phone
    # Neither is a user's text alone: Home Assistant would take "1.50" or "None" for a value, and the app would obey a
    # message such as "clear_notification".
    title: >-
      Seesay: {% for letter in trigger.payload_json.phrase %}{{ escapes.get(letter, letter) }}{% endfor %}
    message: >-
      {{ trigger.payload_json.stream }}:
      {% for letter in trigger.payload_json.text %}{{ escapes.get(letter, letter) }}{% endfor %}
    data:
      # The app fetches it with its own sign-in, so no token goes through the push service.
      image: /api/image_proxy/{{ device_entities(camera) | select('match', 'image[.]') | first | default('') }}
      url: "{{ link }}" # iOS
      clickAction: "{{ link }}" # Android
      # An alert that comes twice replaces itself.
      tag: seesay-{{ trigger.payload_json.alert_id }}
      alert_once: true
      # Or an Android phone that is asleep gets it late.
      priority: high
