<?xml version="1.0" encoding="UTF-8"?>
<FDSNStationXML xmlns="http://www.fdsn.org/xml/station/1" xmlns:rig="{{ namespace }}" schemaVersion="1.2">
  <Source>geophone-rig</Source>
  <Created>{{ start }}</Created>
  <Network code="{{ codes[0] }}">
    <Description>Geophones beside a road. Coordinates give only their distances along it.</Description>
    {% for code, position_m, longitude in stations %}
    <Station code="{{ code }}" startDate="{{ start }}" rig:position_m="{{ position_m }}">
      <Latitude>0</Latitude>
      <Longitude>{{ "%.10f" % longitude }}</Longitude>
      <Elevation>0</Elevation>
      <Site><Name>{{ "%g" % position_m }} m along the road</Name></Site>
      <Channel code="{{ codes[2] }}" locationCode="{{ codes[1] }}" startDate="{{ start }}">
        <Latitude>0</Latitude>
        <Longitude>{{ "%.10f" % longitude }}</Longitude>
        <Elevation>0</Elevation>
        <Depth>0</Depth>
        <Azimuth>0</Azimuth>
        <Dip>-90</Dip>
        <SampleRate>{{ rate_hz }}</SampleRate>
        <Sensor><Description>{{ "%g" % geophone.natural_hz }} Hz moving-coil geophone</Description></Sensor>
        <Response>
          <InstrumentSensitivity>
            <Value>{{ v_per_mps * counts_per_volt }}</Value>
            <Frequency>{{ reference_hz }}</Frequency>
            <InputUnits><Name>m/s</Name></InputUnits>
            <OutputUnits><Name>count</Name></OutputUnits>
          </InstrumentSensitivity>
          <Stage number="1">
            <PolesZeros>
              <InputUnits><Name>m/s</Name></InputUnits>
              <OutputUnits><Name>V</Name></OutputUnits>
              <PzTransferFunctionType>LAPLACE (RADIANS/SECOND)</PzTransferFunctionType>
              <NormalizationFactor>{{ normalization }}</NormalizationFactor>
              <NormalizationFrequency>{{ reference_hz }}</NormalizationFrequency>
              <Zero number="0"><Real>0</Real><Imaginary>0</Imaginary></Zero>
              <Zero number="1"><Real>0</Real><Imaginary>0</Imaginary></Zero>
              {% for pole in poles %}
              <Pole number="{{ loop.index0 }}"><Real>{{ pole.real }}</Real><Imaginary>{{ pole.imag }}</Imaginary></Pole>
              {% endfor %}
            </PolesZeros>
            <StageGain><Value>{{ v_per_mps }}</Value><Frequency>{{ reference_hz }}</Frequency></StageGain>
          </Stage>
          <Stage number="2">
            <Coefficients>
              <InputUnits><Name>V</Name></InputUnits>
              <OutputUnits><Name>count</Name></OutputUnits>
              <CfTransferFunctionType>DIGITAL</CfTransferFunctionType>
              <Numerator>1</Numerator>
            </Coefficients>
            <Decimation>
              <InputSampleRate>{{ rate_hz }}</InputSampleRate>
              <Factor>1</Factor>
              <Offset>0</Offset>
              <Delay>0</Delay>
              <Correction>0</Correction>
            </Decimation>
            <StageGain><Value>{{ counts_per_volt }}</Value><Frequency>{{ reference_hz }}</Frequency></StageGain>
          </Stage>
        </Response>
      </Channel>
    </Station>
    {% endfor %}
  </Network>
</FDSNStationXML>
